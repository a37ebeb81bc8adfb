//! Lists the files that the names on a command line stand for.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use dupmill_common::error::{Error, Result, refuse};
use dupmill_common::observer::Observer;
use dupmill_common::size::{MIB, Size};
use dupmill_storage::{Location, Storage};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::file::{Input, STANDARD_INPUT};
use super::folder::{FolderFilter, find_store};
use super::partitions::Partitions;
use super::set::{Group, InputSet, Role, listed_bytes};
use super::wildcards::{NamePattern, has_wildcard};
use crate::options::ReadOptions;

/// The least that a process needs beside its list of inputs.
const UNLISTED_BYTES: usize = 14 * MIB;

/// What a job reads a file or folder for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// To count its records.
    Counted,
    /// To look things up: it is a list, of keys or of inputs.
    List,
}

/// Something that a job is about to read, as it is shown to the check against what the job writes.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub purpose: Purpose,
    /// Resolved.
    pub location: &'a Location,
    /// Where its name is, if that is a symbolic link.
    pub link: Option<&'a Location>,
    /// The folder that the user named, as typed and resolved, if it is that or was found in it.
    pub folder: Option<(&'a Path, &'a Location)>,
    /// The pattern that found it, if one did.
    pub pattern: Option<&'a Path>,
}

/// Says whether to read something, or to leave it out; or refuses the job.
type Check<'a> = &'a mut dyn FnMut(Wanted) -> Result<bool>;

/// Lists a job's inputs, within its memory.
pub struct Finder<'a> {
    storage: &'a Storage,
    observer: &'a dyn Observer,
    check: Check<'a>,
    filter: FolderFilter,
    set: InputSet,
    memory_bytes: usize,
    /// What the list takes, or would take. Once that is too much, names are only added up.
    listed_bytes: usize,
}

impl<'a> Finder<'a> {
    /// A finder for a process that has `memory_bytes`. In the inputs' folders it takes the files that `globs` admit.
    pub fn new(
        storage: &'a Storage,
        observer: &'a dyn Observer,
        memory_bytes: usize,
        globs: &[String],
        check: Check<'a>,
    ) -> Result<Self> {
        let counted = Group { role: Role::Counted, name: "the input".into(), ..Group::default() };
        let set = InputSet { groups: vec![counted], ..InputSet::default() };
        let filter = FolderFilter::new(globs)?;
        Ok(Self { storage, observer, check, filter, set, memory_bytes, listed_bytes: 0 })
    }

    /// Finds the inputs of `options`, and those of `lists`.
    pub fn find(mut self, options: &ReadOptions, lists: &[(Role, &Path)]) -> Result<InputSet> {
        let mut typed = options.inputs.iter().map(PathBuf::as_path).collect::<Vec<_>>();
        if typed.is_empty() && options.files_from.is_none() && !options.names_inputs {
            typed.push(STANDARD_INPUT.as_ref());
        }
        let others =
            options.files_from.as_deref().into_iter().chain(lists.iter().map(|list| list.1));
        let mut standard_inputs =
            typed.iter().copied().chain(others).filter(|name| is_standard_input(name)).count();
        let twice = "standard input can be read only once; name a file instead";
        refuse(&[(standard_inputs > 1, twice)])?;

        for (index, name) in typed.into_iter().enumerate() {
            match options.readers.get(&index) {
                Some(reader) => {
                    self.make_room(name.as_os_str().len());
                    self.set.inputs.push(Input::of_reader(name, reader)?);
                }
                None => self.add_named(name, None)?,
            }
        }
        if let Some(list) = &options.files_from {
            self.check_named(list, Purpose::List, None)?;
            let failed = || Error::io("read", list.display());
            for name in read_names(list).map_err(failed())? {
                let name = name.map_err(failed())?;
                standard_inputs += usize::from(is_standard_input(&name));
                refuse(&[(standard_inputs > 1, twice)])?;
                self.add_named(&name, None)?;
            }
        }
        if self.listed_bytes == 0 {
            let cause =
                options.files_from.as_ref().map_or("the list of inputs is empty".into(), |list| {
                    format!("{} lists no files", list.display())
                });
            return Err(Error::Usage(format!(
                "the job has no input, since {cause}; nothing was written"
            )));
        }
        // A list that was left out would let its keys through.
        self.filter = FolderFilter::new(&[])?;
        for &(role, list) in lists {
            let name = format!("the list {}", list.display());
            let (manifest, store_bytes) = find_store(list).unzip();
            self.set.groups.push(Group { role, name, store_bytes, ..Group::default() });
            if manifest.is_some() {
                self.check_named(list, Purpose::List, None)?;
            }
            self.add_named(manifest.as_deref().unwrap_or(list), None)?;
        }
        if self.has_room() {
            for inputs in self.set.inputs.chunk_by(|one, other| one.group == other.group) {
                self.set.groups[inputs[0].group].partitions = Partitions::of(inputs);
            }
            return Ok(self.set);
        }
        // Buffers that grow with the cap take up to a third of it.
        let enough_bytes = (self.listed_bytes / 2 * 3 + 4 * UNLISTED_BYTES).next_multiple_of(MIB);
        Err(Error::Memory {
            need: "the list of this job's inputs".into(),
            memory: Size::of(enough_bytes),
        })
    }

    fn group(&self) -> usize {
        self.set.groups.len() - 1
    }

    fn purpose(&self) -> Purpose {
        if self.group() == 0 { Purpose::Counted } else { Purpose::List }
    }

    fn has_room(&self) -> bool {
        self.listed_bytes + UNLISTED_BYTES <= self.memory_bytes
    }

    /// Counts one more input, whose name is so long. Returns whether there is room to keep it.
    fn make_room(&mut self, name_bytes: usize) -> bool {
        self.listed_bytes += listed_bytes(name_bytes);
        self.has_room()
    }

    fn check_named(&mut self, name: &Path, purpose: Purpose, pattern: Option<&Path>) -> Result<()> {
        // Standard input may well be a file.
        let named =
            Location::parse(if is_standard_input(name) { "/dev/stdin".as_ref() } else { name })?;
        let (location, link) = (&named.resolved(), named.as_link());
        (self.check)(Wanted { purpose, location, link: link.as_ref(), folder: None, pattern })
            .map(drop)
    }

    /// Adds what `name` stands for. It was typed, or else found by a `pattern`.
    fn add_named(&mut self, name: &Path, pattern: Option<&Path>) -> Result<()> {
        let (location, group) = (Location::parse(name)?, self.group());
        let input = match &location {
            _ if is_standard_input(name) => Input::pipe(name, group),
            Location::Path(_) if name.is_dir() => {
                return self.add_folder(name, &location.resolved());
            }
            Location::Path(_) if has_wildcard(name) && name.symlink_metadata().is_err() => {
                return self.add_matches(name);
            }
            Location::Path(_) => Input::at(name, group)?,
            Location::S3 { .. }
                if has_wildcard(name)
                    && self.storage.stamp(&location)?.is_none()
                    && !self.storage.has_objects_below(&location)? =>
            {
                return self.add_matches(name);
            }
            Location::S3 { key, .. }
                if key.is_empty() || name.as_os_str().as_bytes().ends_with(b"/") =>
            {
                return self.add_folder(name, &location);
            }
            Location::S3 { .. } => match self.storage.stamp(&location)? {
                Some(stamp) if stamp.bytes > 0 || !self.storage.has_objects_below(&location)? => {
                    Input::object(location, stamp, group)
                }
                _ => return self.add_folder(name, &location),
            },
        };
        self.check_named(name, self.purpose(), pattern)?;
        if self.make_room(name.as_os_str().len()) {
            self.set.inputs.push(input);
        }
        Ok(())
    }

    /// Adds what the pattern `name` matches. Each keeps its path below the pattern's folder.
    fn add_matches(&mut self, name: &Path) -> Result<()> {
        let (pattern, listed_before) = (NamePattern::new(name)?, self.listed_bytes);
        let folder =
            if pattern.folder.as_os_str().is_empty() { ".".as_ref() } else { &*pattern.folder };
        if let location @ Location::S3 { bucket, key } = &Location::parse(folder)? {
            let purpose = self.purpose();
            let wanted =
                Wanted { purpose, location, link: None, folder: None, pattern: Some(name) };
            self.add_objects(folder, (bucket, key), wanted, Some(&pattern))?;
        } else {
            for below in pattern.expand()? {
                // Only the current folder itself gets a `./`.
                let top = if below.as_os_str().is_empty() { folder } else { &pattern.folder };
                let (path, before) = (top.join(&below), self.set.inputs.len());
                self.add_named(&path, Some(name))?;
                let steps = below.iter().count() as u32 - u32::from(!path.is_dir());
                self.set.inputs[before..].iter_mut().for_each(|input| input.depth += steps);
            }
        }
        if self.listed_bytes > listed_before {
            return Ok(());
        }
        let hint = match self.purpose() {
            Purpose::Counted => "",
            Purpose::List => {
                "; --exclude and --intersect take lists of keys, and --glob chooses among a folder's files, as in --glob '!*.tmp'"
            }
        };
        Err(Error::data(
            name.display(),
            format!("no file has this name or matches this pattern{hint}"),
        ))
    }

    fn add_folder(&mut self, name: &Path, location: &Location) -> Result<()> {
        let (purpose, before) = (self.purpose(), self.set.inputs.len());
        let folder =
            Wanted { purpose, location, link: None, folder: Some((name, location)), pattern: None };
        (self.check)(folder)?;
        match location {
            Location::Path(resolved) => self.walk(name, "".as_ref(), resolved, folder)?,
            Location::S3 { bucket, key } => {
                let is_prefix = key.is_empty() || name.as_os_str().as_bytes().ends_with(b"/");
                if !self.add_objects(name, (bucket, key), folder, None)? && !is_prefix {
                    return Err(Error::io("read", location)(io::Error::other(
                        "there is no such object; check the bucket and the key",
                    )));
                }
            }
        }
        if self.set.inputs.len() > before || !self.has_room() || purpose == Purpose::List {
            return Ok(());
        }
        let condition = if self.filter.has_globs() { " that matches --glob" } else { "" };
        Err(Error::data(name.display(), format!("there is no file in this folder{condition}")))
    }

    /// Adds the objects below `prefix` that any `pattern` covers. Returns whether there is anything there, even if it is left out.
    fn add_objects(
        &mut self,
        name: &Path,
        (bucket, prefix): (&str, &str),
        folder: Wanted,
        pattern: Option<&NamePattern>,
    ) -> Result<bool> {
        let (mut has_any, mut refusal) = (false, None);
        let objects = self.storage.bucket(bucket)?.list(prefix, |key| {
            has_any = true;
            let below = key[prefix.len()..].trim_start_matches('/');
            if pattern.is_some_and(|pattern| !pattern.covers(below.as_ref())) {
                return false;
            }
            let admitted = self.filter.admits_object(name, below);
            admitted.map_err(|error| refusal = Some(error)) == Ok(true)
                && self.make_room(bucket.len() + key.len())
        });
        refusal.map_or(Ok(()), Err)?;
        let mut objects = objects.map_err(Error::io("list", folder.location))?;
        // As a walk would meet them: a folder's objects before `folder.txt`.
        objects.sort_unstable_by(|(a, _), (b, _)| a.split('/').cmp(b.split('/')));
        for (key, object) in objects {
            let depth =
                Path::new(key[prefix.len()..].trim_start_matches('/')).iter().count() as u32;
            let location = Location::S3 { bucket: bucket.into(), key };
            if (self.check)(Wanted { location: &location, ..folder })? {
                let input = Input::object(location, object, self.group());
                self.set.inputs.push_mut(input).depth = depth;
            }
        }
        Ok(has_any)
    }

    /// Adds the files of the folder that is at `below` in `top`, and is `resolved`. `top` is the named `folder`.
    fn walk(&mut self, top: &Path, below: &Path, resolved: &Path, folder: Wanted) -> Result<()> {
        let path = if below.as_os_str().is_empty() { top.into() } else { top.join(below) };
        let failed = || Error::io("list", path.display());
        let mut names = Vec::new();
        for entry in path.read_dir().map_err(failed())? {
            let entry = entry.map_err(failed())?;
            let (name, is_folder) =
                (entry.file_name(), entry.file_type().is_ok_and(|kind| kind.is_dir()));
            if self.filter.admits(top, &below.join(&name), is_folder)?
                && (is_folder || self.make_room(path.as_os_str().len() + name.len()))
            {
                names.push(name);
            }
        }
        names.sort_unstable();
        for name in names {
            let (path, resolved) = (path.join(&name), resolved.join(&name));
            let entry = Location::Path(resolved.clone());
            let target = path.is_symlink().then(|| entry.resolved());
            let (location, link) =
                (target.as_ref().unwrap_or(&entry), target.as_ref().map(|_| &entry));
            if !(self.check)(Wanted { location, link, ..folder })? {
                continue;
            }
            let file = path.metadata().map_err(Error::io("read", path.display()))?;
            if file.is_file() {
                let input = Input::at(&path, self.group())?;
                self.set.inputs.push_mut(input).depth = below.iter().count() as u32 + 1;
            } else if file.is_dir() && link.is_none() {
                self.walk(top, &below.join(&name), &resolved, folder)?;
            } else if !file.is_dir() {
                self.observer
                    .warn(&format!("left out {}, which is not a regular file", path.display()));
            } else if !location.is_within(folder.location)
                && self.filter.admits(top, &below.join(&name), true)?
            {
                // A link to a folder within the named one, such as `latest`, has nothing that is not read anyway.
                let way_out = match self.purpose() {
                    Purpose::Counted => {
                        "name the folders one by one, or leave it out with --glob '!NAME'"
                    }
                    Purpose::List => "name the lists one by one",
                };
                return Err(Error::data(
                    path.display(),
                    format!("it is a link to a folder elsewhere, which is not followed; {way_out}"),
                ));
            }
        }
        Ok(())
    }
}

/// The lines of a `--files-from` list.
fn read_names(list: &Path) -> io::Result<impl Iterator<Item = io::Result<PathBuf>>> {
    let file: Box<dyn Read> = match is_standard_input(list) {
        true => Box::new(io::stdin()),
        false => Box::new(fs::File::open(list)?),
    };
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
    let lines = BufReader::new(text).split(b'\n');
    let lines = lines.filter(|line| !line.as_ref().is_ok_and(|line| line.trim_ascii().is_empty()));
    let name = |line: Vec<u8>| OsStr::from_bytes(line.strip_suffix(b"\r").unwrap_or(&line)).into();
    Ok(lines.map(move |line| line.map(name)))
}

fn is_standard_input(name: &Path) -> bool {
    name == Path::new(STANDARD_INPUT)
}
