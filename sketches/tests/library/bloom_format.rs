//! The file format is a contract. The fixture and the vectors were computed from its description by
//! a separate program; a change that breaks them needs a new version, never new vectors.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use dupmill_sketches::{BloomError, BloomFilter, BloomSpec};
use rustix::fs::statvfs;
use tempfile::{tempdir, tempdir_in};

use crate::keys::{url, urls};

/// The keys "0" to "99", at a capacity of 3,000, an error rate of 0.0001 and a tag of 5.
const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v1.bloom");

fn fixture_keys() -> impl Iterator<Item = String> {
    (0..100).map(|number| number.to_string())
}

/// The numbers of the set bits in a stretch of a file.
fn set_bits(path: &Path, offset: u64, bytes: u64) -> Vec<u64> {
    let mut stretch = vec![0; bytes as usize];
    File::open(path).unwrap().read_exact_at(&mut stretch, offset).unwrap();
    (0..bytes * 8).filter(|bit| stretch[*bit as usize / 8] >> (bit % 8) & 1 == 1).collect()
}

fn marked_pages(path: &Path, spec: BloomSpec) -> Vec<u64> {
    set_bits(path, 4104, (spec.bits() / 32768).div_ceil(8))
}

fn open_bytes(bytes: &[u8]) -> Result<BloomFilter, BloomError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    BloomFilter::open_writable(&file)
}

#[test]
fn the_fixture_of_version_1_is_read() {
    let filter = BloomFilter::open(FIXTURE).unwrap();
    assert_eq!(filter.spec(), BloomSpec::new(3000, 0.0001).unwrap().with_tag(5));
    assert!(fixture_keys().all(|key| filter.contains(key)));
    assert!(!urls(0..1000).any(|key| filter.contains(key)));
    assert_eq!(filter.estimated_items(), 100);
}

#[test]
fn the_fixture_of_version_1_is_written_byte_for_byte() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("f");
    let spec = BloomSpec::new(3000, 0.0001).unwrap().with_tag(5);
    BloomFilter::create(&path, spec).unwrap().insert_batch(fixture_keys()).unwrap();
    assert!(fs::read(path).unwrap() == fs::read(FIXTURE).unwrap());
}

#[test]
fn bit_positions_match_the_fixed_vectors() {
    #[rustfmt::skip]
    let vectors: [(&[u8], u64, f64, &[u64]); 4] = [
        (b"", 10, 0.01, &[13484, 13541, 13637, 13735, 24927, 25014, 25085]),
        (b"a", 1_000_000, 0.01, &[6310022, 6310029, 6310095, 6315804, 6315822, 6315917, 6315981]),
        (b"\xff\0\r", 1000, 0.001,
            &[17999, 18118, 18166, 18377, 20018, 20114, 21597, 21656, 21866, 21982]),
        (b"https://example.com/", 10_000_000_000, 0.05,
            &[37948567569, 37948567716, 37948567764, 37948567946, 37948584638]),
    ];
    for (key, capacity, rate, expected) in vectors {
        let folder = tempdir().unwrap();
        let (path, spec) = (folder.path().join("f"), BloomSpec::new(capacity, rate).unwrap());
        BloomFilter::create(&path, spec).unwrap().insert(key).unwrap();

        let [page] = marked_pages(&path, spec)[..] else { panic!("one key marks one page") };
        let in_page = set_bits(&path, spec.bytes() - spec.bits() / 8 + page * 4096, 4096);
        assert_eq!(in_page.iter().map(|bit| page * 32768 + bit).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn filters_of_2_to_the_32_and_33_bits_use_their_whole_length() {
    for bits in [1_u64 << 32, 1 << 33] {
        let spec_for = |capacity| BloomSpec::new(capacity, 0.01).unwrap();
        let capacity = (1..).map(|step| step * 1000).find(|&keys| spec_for(keys).bits() >= bits);
        let spec = spec_for(capacity.unwrap());
        assert_eq!(spec.bits(), bits);

        let folder = tempdir().unwrap();
        let path = folder.path().join("f");
        let mut filter = BloomFilter::create(&path, spec).unwrap();
        filter.insert(url(0)).unwrap();
        assert!(!urls(1..10_000).any(|key| filter.contains(key)));

        filter.insert_batch(urls(1..1000)).unwrap();
        let pages = marked_pages(&path, spec);
        let in_upper_half = pages.iter().filter(|&&page| page * 32768 >= bits / 2).count();
        assert!((440..560).contains(&in_upper_half), "{in_upper_half}");
    }
}

#[test]
fn a_filter_for_ten_billion_takes_keys_along_its_whole_length_and_stays_sparse() {
    // Some disks take minutes to free 100,000 scattered pages, so that many go only into memory.
    let roomy = statvfs("/dev/shm").is_ok_and(|disk| disk.f_bavail * disk.f_frsize > 2 << 30);
    let (folder, keys) = if roomy { (tempdir_in("/dev/shm"), 100_000) } else { (tempdir(), 3000) };
    let folder = folder.unwrap();
    let (path, spec) = (folder.path().join("f"), BloomSpec::new(10_000_000_000, 1e-4).unwrap());
    BloomFilter::create(&path, spec).unwrap().insert_batch(urls(0..keys)).unwrap();

    let filter = BloomFilter::open(&path).unwrap();
    assert!(urls(0..keys).all(|key| filter.contains(key)));
    assert!(!urls(keys..2 * keys).any(|key| filter.contains(key)));
    assert!(filter.estimated_items().abs_diff(keys) <= keys / 1000);

    let mut tenths = [0; 10];
    for page in marked_pages(&path, spec) {
        tenths[(page * 32768 * 10 / spec.bits()) as usize] += 1;
    }
    assert!(tenths.iter().all(|&pages| pages > keys / 13), "{tenths:?}");

    let metadata = fs::metadata(&path).unwrap();
    assert_eq!(metadata.len(), spec.bytes());
    assert!(metadata.blocks() * 512 < spec.bytes() / 3);
}

#[test]
fn a_foreign_file_is_refused() {
    for bytes in [&b""[..], b"some text\n", &[0; 20_000]] {
        assert!(matches!(open_bytes(bytes), Err(BloomError::NotAFilter(_))));
    }
    assert!(matches!(BloomFilter::open(tempdir().unwrap()), Err(BloomError::NotAFilter(_))));
}

#[test]
fn a_cut_or_lengthened_file_is_refused() {
    let mut bytes = fs::read(FIXTURE).unwrap();
    let length = bytes.len();
    bytes.push(0);
    for end in [16, 4095, 4096, 8192, length - 1, length + 1] {
        let message = open_bytes(&bytes[..end]).unwrap_err().to_string();
        assert!(message.contains(if end < length { "cut short" } else { "too long" }), "{message}");
    }
}

#[test]
fn a_flipped_bit_in_the_header_is_noticed() {
    for at in (16..64).chain([2000, 4091, 4092, 4095]) {
        let mut bytes = fs::read(FIXTURE).unwrap();
        bytes[at] ^= 1 << (at % 8);
        assert!(matches!(open_bytes(&bytes), Err(BloomError::Damaged { .. })), "byte {at}");
    }
}

#[test]
fn a_newer_version_or_an_impossible_field_is_refused_despite_a_good_checksum() {
    let open_with = |at: usize, field: &[u8]| {
        let mut bytes = fs::read(FIXTURE).unwrap();
        bytes[at..][..field.len()].copy_from_slice(field);
        let checksum = crc32fast::hash(&bytes[..4092]);
        bytes[4092..4096].copy_from_slice(&checksum.to_le_bytes());
        open_bytes(&bytes)
    };
    assert!(matches!(open_with(16, &[2]), Err(BloomError::UnknownVersion { version: 2, .. })));
    for (at, field) in [(20, &[0][..]), (20, &[255; 4]), (24, &[0]), (24, &[255; 8]), (40, &[0; 8])]
    {
        assert!(matches!(open_with(at, field), Err(BloomError::Damaged { .. })), "byte {at}");
    }
}
