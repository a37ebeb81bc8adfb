use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::PathBuf;

use dupmill_common::files::Audience;
use dupmill_sketches::{BloomDraft, BloomError, BloomFilter, BloomSpec};
use tempfile::{TempDir, tempdir};

use crate::keys::urls;

fn place() -> (TempDir, PathBuf) {
    let folder = tempdir().unwrap();
    let path = folder.path().join("filter");
    (folder, path)
}

fn spec() -> BloomSpec {
    BloomSpec::new(10_000, 1e-6).unwrap()
}

#[test]
fn a_file_has_one_writer_at_a_time_beside_its_readers() {
    let (_folder, path) = place();
    let mut writer = BloomFilter::create(&path, spec()).unwrap();
    assert!(matches!(BloomFilter::open_writable(&path), Err(BloomError::Locked(_))));
    assert!(matches!(
        BloomDraft::replacing(&path, spec(), Audience::Everyone),
        Err(BloomError::Locked(_))
    ));

    let reader = BloomFilter::open(&path).unwrap();
    writer.insert("first").unwrap();
    drop(writer);
    BloomFilter::open_writable(&path).unwrap().insert("second").unwrap();
    assert_eq!(reader.contains_batch(["first", "second", "third"]), [true, true, false]);
    assert_eq!(reader.estimated_items(), 2);
}

#[test]
fn a_reader_cannot_change_the_file() {
    let (_folder, path) = place();
    let writer = BloomFilter::create(&path, spec()).unwrap();
    let mut reader = BloomFilter::open(&path).unwrap();
    assert!(matches!(reader.insert("a"), Err(BloomError::ReadOnly(_))));
    assert!(matches!(reader.insert_batch(["a"]), Err(BloomError::ReadOnly(_))));
    assert!(matches!(reader.unseen(["a"]), Err(BloomError::ReadOnly(_))));
    assert!(matches!(reader.merge(&writer), Err(BloomError::ReadOnly(_))));
}

#[test]
fn a_missing_file_or_folder_is_named() {
    let (_folder, path) = place();
    let inside = path.join("inside");
    for result in [BloomFilter::open(&inside), BloomFilter::create(&inside, spec())] {
        let message = result.unwrap_err().to_string();
        assert!(message.starts_with(&format!("{}: No such file", inside.display())), "{message}");
    }
}

#[test]
fn a_new_filter_overwrites_nothing_not_even_a_file_that_appears_meanwhile() {
    let (folder, path) = place();
    let draft = BloomDraft::new(&path, spec(), Audience::Everyone).unwrap();
    fs::write(&path, "precious").unwrap();
    assert!(matches!(draft.publish(), Err(BloomError::Exists(_))));
    assert!(matches!(BloomFilter::create(&path, spec()), Err(BloomError::Exists(_))));
    assert_eq!(fs::read_to_string(&path).unwrap(), "precious");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn a_dropped_draft_leaves_the_old_file_and_nothing_else() {
    let (folder, path) = place();
    fs::write(&path, "old").unwrap();
    BloomDraft::replacing(&path, spec(), Audience::Everyone).unwrap().filter.insert("a").unwrap();
    assert_eq!(fs::read_to_string(&path).unwrap(), "old");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn a_draft_replaces_the_file_behind_a_link_keeping_its_permissions_and_its_readers() {
    let (folder, path) = place();
    BloomFilter::create(&path, spec()).unwrap().insert("old").unwrap();
    fs::set_permissions(&path, Permissions::from_mode(0o640)).unwrap();
    let link = folder.path().join("link");
    symlink(&path, &link).unwrap();

    let old_reader = BloomFilter::open(&path).unwrap();
    let mut draft = BloomDraft::replacing(&link, spec(), Audience::Everyone).unwrap();
    assert!(matches!(BloomFilter::open_writable(&path), Err(BloomError::Locked(_))));
    draft.filter.insert("new").unwrap();
    draft.publish().unwrap();

    assert_eq!(old_reader.contains_batch(["old", "new"]), [true, false]);
    assert_eq!(BloomFilter::open(&path).unwrap().contains_batch(["old", "new"]), [false, true]);
    assert_eq!(fs::metadata(&path).unwrap().mode() & 0o777, 0o640);
}

#[test]
fn a_merge_of_large_files_is_sparse_and_may_replace_one_of_them() {
    let (folder, path) = place();
    let other = folder.path().join("other");
    let spec = BloomSpec::new(10_000_000_000, 1e-4).unwrap();
    BloomFilter::create(&path, spec).unwrap().insert_batch(urls(0..60)).unwrap();
    BloomFilter::create(&other, spec).unwrap().insert_batch(urls(40..100)).unwrap();

    let mut draft = BloomDraft::replacing(&path, spec, Audience::Everyone).unwrap();
    for input in [&path, &other] {
        draft.filter.merge(&BloomFilter::open(input).unwrap()).unwrap();
    }
    draft.publish().unwrap();

    let merged = BloomFilter::open(&path).unwrap();
    assert!(urls(0..100).all(|key| merged.contains(key)));
    assert_eq!(merged.estimated_items(), 100);
    assert!(fs::metadata(&path).unwrap().blocks() * 512 < 16 << 20);
}
