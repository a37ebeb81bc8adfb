//! Lists the files that the names on a command line stand for.

use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use dupmill_common::error::{Error, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::{Deserialize, Serialize};

use super::source::{Input, STANDARD_INPUT};
use crate::observer::Observer;
use crate::options::ReadOptions;
use crate::storage::{Location, Storage};

/// What an input is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Its records are counted.
    Counted,
    /// It is an `--exclude` list.
    Exclude,
    /// It is an `--intersect` list.
    Intersect,
}

/// Inputs that are judged together: all that are counted, or those of one list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Group {
    pub role: Role,
    /// What messages call it.
    pub name: String,
}

/// A job's inputs in order, the counted ones first. They are group 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Found {
    pub groups: Vec<Group>,
    pub inputs: Vec<Input>,
}

impl Found {
    /// Whether any input is in S3.
    pub fn is_remote(&self) -> bool {
        self.inputs.iter().any(|input| input.location.is_remote())
    }

    /// How much the inputs hold as stored, unless one is a pipe.
    pub fn stored_bytes(&self) -> Option<u64> {
        self.inputs.iter().try_fold(0u64, |sum, input| Some(sum.saturating_add(input.bytes()?)))
    }
}

/// Finds the inputs of `options`, and those of `lists`. `written` is all that the job will write, resolved.
pub fn find(
    options: &ReadOptions,
    lists: &[(Role, &Path)],
    written: &[Location],
    storage: &Storage,
    observer: &dyn Observer,
) -> Result<Found> {
    let mut names = options.inputs.clone();
    match &options.files_from {
        Some(list) => names.extend(read_names(list).map_err(Error::io("read", list.display()))?),
        None if names.is_empty() => names.push(STANDARD_INPUT.into()),
        None => {}
    }
    let all_names = names.iter().chain(&options.files_from).map(PathBuf::as_path);
    let all_names = all_names.chain(lists.iter().map(|&(_, name)| name));
    if all_names.filter(|name| *name == Path::new(STANDARD_INPUT)).count() > 1 {
        return Err(Error::Usage(
            "standard input can be read only once; name a file instead".into(),
        ));
    }

    let is_named = |output: &Location| {
        let named =
            |name: &PathBuf| Location::parse(name).is_ok_and(|name| name.resolved() == *output);
        names.iter().any(named) && !matches!(output, Location::Path(path) if path.is_dir())
    };
    let mut finder =
        Finder { storage, observer, written, group: 0, inputs: Vec::new(), linked: Vec::new() };
    for name in &names {
        let before = finder.inputs.len();
        let Some(folder) = finder.add(name)? else { continue };
        let is_inside = |output: &Location| {
            output.is_within(&folder) || finder.linked.iter().any(|file| file.is_within(output))
        };
        if let Some(output) = written.iter().find(|output| is_inside(output) && !is_named(output)) {
            return Err(Error::Usage(format!(
                "{output} is inside the input folder {}, so the next run would read it; write it elsewhere",
                name.display()
            )));
        }
        if finder.inputs.len() == before {
            return Err(Error::data(name.display(), "there is no file in this folder"));
        }
    }
    let mut groups = vec![Group { role: Role::Counted, name: "the input".into() }];
    for &(role, name) in lists {
        finder.group = groups.len();
        groups.push(Group { role, name: format!("the list {}", name.display()) });
        finder.add(name)?;
    }
    Ok(Found { groups, inputs: finder.inputs })
}

/// The lines of a `--files-from` list.
fn read_names(list: &Path) -> io::Result<Vec<PathBuf>> {
    let file: Box<dyn Read> = match list == Path::new(STANDARD_INPUT) {
        true => Box::new(io::stdin()),
        false => Box::new(fs::File::open(list)?),
    };
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
    let mut names = Vec::new();
    for line in BufReader::new(text).split(b'\n') {
        let line = line?;
        if !line.trim_ascii().is_empty() {
            names.push(OsStr::from_bytes(line.strip_suffix(b"\r").unwrap_or(&line)).into());
        }
    }
    Ok(names)
}

struct Finder<'a> {
    storage: &'a Storage,
    observer: &'a dyn Observer,
    written: &'a [Location],
    group: usize,
    inputs: Vec<Input>,
    /// Where the links in folders lead.
    linked: Vec<Location>,
}

impl Finder<'_> {
    /// Adds what `name` stands for. If that is a folder, returns it, resolved.
    fn add(&mut self, name: &Path) -> Result<Option<Location>> {
        if name == Path::new(STANDARD_INPUT) {
            self.inputs.push(Input::pipe(name, self.group));
            return Ok(None);
        }
        let location = Location::parse(name)?;
        let Location::S3 { bucket, key } = &location else {
            let file = name.metadata().map_err(Error::io("read", name.display()))?;
            if !file.is_dir() {
                return self.add_file(name, &file).map(|()| None);
            }
            let resolved = name.canonicalize().map_err(Error::io("read", name.display()))?;
            self.walk(name, &resolved)?;
            return Ok(Some(Location::Path(resolved)));
        };
        let is_prefix = key.is_empty() || name.as_os_str().as_bytes().ends_with(b"/");
        if !is_prefix && let Some(stamp) = self.storage.stamp(&location)? {
            self.inputs.push(Input::object(location, stamp, self.group));
            return Ok(None);
        }
        let mut objects =
            self.storage.bucket(bucket)?.list(key).map_err(Error::io("list", &location))?;
        if objects.is_empty() && !is_prefix {
            return Err(Error::io("read", &location)(io::Error::other("there is no such object")));
        }
        // As a walk would meet them: a folder's objects before `folder.txt`.
        objects.sort_by(|(a, _), (b, _)| a.split('/').cmp(b.split('/')));
        for (full_key, object) in objects {
            let is_hidden = full_key[key.len()..].split('/').any(|name| is_left_out(name.as_ref()));
            let object_location = Location::S3 { bucket: bucket.clone(), key: full_key };
            if !is_hidden && !self.is_written(&object_location) {
                self.inputs.push(Input::object(object_location, object.into(), self.group));
            }
        }
        Ok(Some(location))
    }

    fn walk(&mut self, folder: &Path, resolved: &Path) -> Result<()> {
        let entries = folder.read_dir().and_then(|entries| entries.collect::<io::Result<Vec<_>>>());
        let entries = entries.map_err(Error::io("list", folder.display()))?;
        let mut names: Vec<_> = entries.into_iter().map(|entry| entry.file_name()).collect();
        names.sort();
        for name in names {
            let (path, resolved) = (folder.join(&name), resolved.join(&name));
            if is_left_out(&name) {
                continue;
            }
            let mut place = Location::Path(resolved.clone());
            if path.is_symlink() {
                place = place.resolved();
                self.linked.push(place.clone());
            }
            if self.is_written(&place) {
                continue;
            }
            let file = path.metadata().map_err(Error::io("read", path.display()))?;
            if file.is_file() {
                self.add_file(&path, &file)?;
            } else if file.is_dir() && !path.is_symlink() {
                self.walk(&path, &resolved)?;
            } else {
                let what = if file.is_dir() { "a link to a folder" } else { "not a regular file" };
                self.observer.warn(&format!("left out {}, which is {what}", path.display()));
            }
        }
        Ok(())
    }

    fn add_file(&mut self, path: &Path, file: &Metadata) -> Result<()> {
        let readable = rustix::fs::access(path, rustix::fs::Access::READ_OK);
        readable.map_err(|cause| Error::io("read", path.display())(cause.into()))?;
        // The files of /proc claim to be empty.
        let hides_size = file.len() == 0
            && file.is_file()
            && fs::File::open(path).and_then(|mut file| file.read_exact(&mut [0])).is_ok();
        self.inputs.push(match file.is_file() && !hides_size {
            true => Input::file(path, file, self.group),
            false => Input::pipe(path, self.group),
        });
        Ok(())
    }

    /// Whether a list's folder holds this only because the job writes it there.
    fn is_written(&self, resolved: &Location) -> bool {
        self.group > 0 && self.written.iter().any(|output| resolved.is_within(output))
    }
}

fn is_left_out(name: &OsStr) -> bool {
    name.as_bytes().starts_with(b".") || name == "_SUCCESS"
}
