//! The builder of the jobs.

use std::fmt;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use dupmill_common::observer::Observer;
use dupmill_common::size::Size;
use dupmill_coordinator::Delivery;
use dupmill_coordinator::options::{Kind, Options};
use dupmill_formats::caller_reader::CallerReader;

use crate::canceller::Canceller;
use crate::error::Error;
use crate::{Missing, Order, Quoting, Report};

/// Defines builder methods that each take one argument, and change one field of [`Options`].
macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident($argument:ident: $type:ty) => $change:expr;)*) => {
        $($(#[$doc])*
        pub fn $name(self, $argument: $type) -> Self {
            self.with($change)
        })*
    };
}

/// One of the jobs, with its inputs and options.
///
/// Each method is the command-line option that it names, and has the same default. Options that make
/// no sense together are refused when the job is run, before any input is read. Running it blocks
/// the calling thread, which may be one of an async runtime.
///
/// ```
/// use dupmill::Job;
/// # let folder = tempfile::tempdir()?;
/// # let customers = folder.path().join("customers.csv");
/// std::fs::write(&customers, "Name,E-Mail\nA,x@a.example\nB,X@A.example\nC,y@a.example\n")?;
///
/// let mut shared = Vec::new();
/// let job = Job::count().input(&customers).key("e-mail").ignore_case(true).min_count(2);
/// let report = job.for_each(|address, count| {
///     shared.push((String::from_utf8_lossy(address).into_owned(), count));
///     Ok(())
/// })?;
/// assert_eq!(shared, [("x@a.example".to_owned(), 2)]);
/// assert_eq!((report.lines, report.distinct), (3, 2));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use = "a job does nothing until it is run"]
pub struct Job {
    options: Options,
    observer: Arc<dyn Observer>,
}

impl Job {
    /// Each record whose key occurs more than once, printed once.
    pub fn dups() -> Self {
        Self::new(Kind::Dups)
    }

    /// One record of each key: the first, unless [`Job::keep`] says otherwise.
    pub fn uniq() -> Self {
        Self::new(Kind::Uniq)
    }

    /// Each key with its count, most frequent first.
    pub fn count() -> Self {
        Self::new(Kind::Count)
    }

    /// Every record whose key passes the lists and the limits on its count, in input order.
    pub fn filter() -> Self {
        Self::new(Kind::Filter)
    }

    /// Every record, without the passages of its key's text that came before, in input order.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let pages = folder.path().join("pages.jsonl");
    /// std::fs::write(&pages, r#"{"text": "Home\nRain"}
    /// {"text": "Home\nSun"}"#)?;
    /// let mut clean = Vec::new();
    /// dupmill::Job::strip().input(&pages).key("text").passage("line").write_to(&mut clean)?;
    /// assert!(clean.ends_with(b"{\"text\": \"Sun\"}\n"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn strip() -> Self {
        Self::new(Kind::Strip)
    }

    /// Every record in input order, with the fields `dup_group`, `dup_count` and `dup_kept`, which say what [`Job::uniq`] would do.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let words = folder.path().join("words.txt");
    /// std::fs::write(&words, "pear\nfig\npear\n")?;
    /// let mut marked = Vec::new();
    /// dupmill::Job::mark().input(&words).write_to(&mut marked)?;
    /// assert_eq!(marked, b"1\t2\ttrue\tpear\n2\t1\ttrue\tfig\n1\t2\tfalse\tpear\n");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn mark() -> Self {
        Self::new(Kind::Mark)
    }

    /// Adds a file, folder, named pipe or `s3://` name. A job with none reads standard input.
    pub fn input(self, name: impl Into<PathBuf>) -> Self {
        self.with(|options| options.read.inputs.push(name.into()))
    }

    /// Adds several inputs.
    ///
    /// If they are none, and the job gets no other, it fails rather than read standard input.
    pub fn inputs(self, names: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        names.into_iter().fold(self.with(|options| options.read.names_inputs = true), Self::input)
    }

    /// Adds an input that is read as a pipe would be, so it may be compressed, but not Parquet.
    ///
    /// It has no name to give its format, so call [`Job::csv`] or [`Job::jsonl`] for those. A reader serves one run.
    ///
    /// ```
    /// let mut distinct = Vec::new();
    /// dupmill::Job::uniq().reader(&b"pear\nfig\npear\n"[..]).write_to(&mut distinct)?;
    /// assert_eq!(distinct, b"pear\nfig\n");
    /// # Ok::<(), dupmill::Error>(())
    /// ```
    pub fn reader(self, reader: impl Read + Send + 'static) -> Self {
        self.with(|Options { read, .. }| {
            read.readers.insert(read.inputs.len(), CallerReader::new(reader));
            read.inputs.push(format!("reader {}", read.readers.len()).into());
        })
    }

    /// Lets `canceller` stop the job from another thread.
    pub fn canceller(self, canceller: &Canceller) -> Self {
        self.with(|options| options.cancellation = canceller.0.clone())
    }

    setters! {
        /// `--glob`: one more pattern for the files to read in folders, or with `!` for those to leave out.
        glob(pattern: impl Into<String>) => |job| job.read.globs.push(pattern.into());

        /// `--encoding`: converts inputs and lists from this WHATWG encoding, as in `"windows-1252"`.
        encoding(label: impl Into<String>) => |job| job.read.encoding = Some(label.into());

        /// `--comment`: lines that start with `prefix` are comments, not records.
        comment(prefix: impl Into<String>) => |job| job.read.key.comment = Some(prefix.into());

        /// `--raw`: CR and byte-order marks are data.
        raw(yes: bool) => |job| job.read.raw = yes;

        /// `-z`: records end in NUL, in and out.
        zero_terminated(yes: bool) => |job| job.read.zero_terminated = yes;

        /// `--skip-empty`: leaves out lines that are empty or all white space.
        skip_empty(yes: bool) => |job| job.read.skip_empty = yes;

        /// `--max-line`: a longer record is an error.
        max_line_bytes(bytes: u64) => |job| job.read.max_line = Some(Size(bytes));

        /// `-k`: the fields, CSV columns or JSON paths that make the key, as in `"1,3"` or `"meta.url"`.
        key(list: impl Into<String>) => |job| job.read.key.key = Some(list.into());

        /// `--within`: records are compared only if these fields are equal. They are named as in [`Job::key`].
        within(list: impl Into<String>) => |job| job.read.key.within = Some(list.into());

        /// `--ignore`: the key is all columns or JSON members except these, as in `"loaded_at,_id"`.
        ignore(list: impl Into<String>) => |job| job.read.key.ignore = Some(list.into());

        /// `-t`: the character between fields.
        separator(separator: char) => |job| job.read.key.separator = Some(separator.into());

        /// `--regex`: the key is the groups of the first match, or the match if there is no group.
        regex(pattern: impl Into<String>) => |job| job.read.key.regex = Some(pattern.into());

        /// `--lines`: records are plain lines, whatever the names of the files say.
        lines(yes: bool) => |job| job.read.key.lines = yes;

        /// `--csv`: records are CSV, under a header.
        csv(yes: bool) => |job| job.read.key.csv = yes;

        /// `--no-header`: the CSV has no header.
        no_header(yes: bool) => |job| job.read.key.no_header = yes;

        /// `--quoting`: what quotes and backslashes mean in CSV.
        quoting(quoting: Quoting) => |job| job.read.key.quoting = Some(quoting);

        /// `--jsonl`: each line is a JSON value.
        jsonl(yes: bool) => |job| job.read.key.jsonl = yes;

        /// `--as-written`: JSON numbers, arrays and objects are equal only if they are written alike.
        as_written(yes: bool) => |job| job.read.key.by_value = yes.then_some(false);

        /// `--by-value`: JSON is compared by value, which is the default. It undoes [`Job::as_written`].
        by_value(yes: bool) => |job| job.read.key.by_value = yes.then_some(true);

        /// `-i`: compares keys after Unicode simple case folding.
        ignore_case(yes: bool) => |job| job.read.key.fold.ignore_case = yes;

        /// `--trim`: compares without white space around each field.
        trim(yes: bool) => |job| job.read.key.fold.trim = yes;

        /// `--normalize`: compares in Unicode NFKC.
        normalize(yes: bool) => |job| job.read.key.fold.normalize = yes;

        /// `--missing`: what becomes of a record that has no key.
        missing(missing: Missing) => |job| job.read.missing = Some(missing);

        /// `--digest`: compares keys by a 128-bit digest, so that their length costs no memory.
        digest(yes: bool) => |job| job.digest = yes;

        /// `--exclude`: leaves out the keys of one more list.
        exclude(list: impl Into<PathBuf>) => |job| job.exclude.push(list.into());

        /// `--intersect`: keeps only the keys that are in this or another such list.
        intersect(list: impl Into<PathBuf>) => |job| job.intersect.push(list.into());

        /// `--plain-lists`: the lists hold bare keys, one a line.
        plain_lists(yes: bool) => |job| job.plain_lists = yes;

        /// `--list-key`: the fields in which the lists have their key.
        list_key(list: impl Into<String>) => |job| job.list_key = Some(list.into());

        /// `--contains`: a record matches a list if its key holds at least this `share` of one of the list's items.
        contains(share: f64) => |job| job.contains = Some(share);

        /// `--passage`: what `strip` cuts or `count` counts, as in `"50"` words, `"line"` or `"paragraph"`.
        passage(unit: impl Into<String>) => |job| job.passage = Some(unit.into());

        /// `--drop-above`: `strip` drops a record if more than this `share` of its words would be cut.
        drop_above(share: f64) => |job| job.drop_above = Some(share);

        /// `--min-count`: only keys or passages that occur at least so often.
        min_count(count: u64) => |job| job.min_count = Some(count);

        /// `--max-count`: only keys that occur at most so often.
        max_count(count: u64) => |job| job.max_count = Some(count);

        /// `--top`: only this many of the most frequent keys.
        top(keys: u64) => |job| job.top = Some(keys);

        /// `--keep`: which record stands for a key, as in `"last"` or `"max:updated_at"`. A further call breaks the ties.
        keep(which: impl Into<String>) => |job| job.keep.push(which.into());

        /// `--similar`: keys count as repeats of a kept one if their similarity to it is at least `threshold`, from 0.5 to 1.
        similar(threshold: f64) => |job| job.similar = Some(threshold);

        /// `--shingle`: what similarity or containment is measured by, as in `"5"` words or `"3c"` characters.
        shingle(length: impl Into<String>) => |job| job.shingle = Some(length.into());

        /// `--removed`: writes each record that is not printed to `file`.
        removed(file: impl Into<PathBuf>) => |job| job.write.removed = Some(file.into());

        /// `--report`: writes the report to `file`, as HTML if its name ends in `.html`, and otherwise as JSON.
        report(file: impl Into<PathBuf>) => |job| job.write.report = Some(file.into());

        /// `--audit`: writes a line of JSON to `file` for each record that is not printed, or is changed.
        audit(file: impl Into<PathBuf>) => |job| job.write.audit = Some(file.into());

        /// `--seen`: `uniq` drops the keys that the store in `folder` holds. Once the output is delivered, it adds those that it printed.
        seen(folder: impl Into<PathBuf>) => |job| job.write.seen = Some(folder.into());

        /// `--forget-after`: a key that was last met longer ago than `age` is new again.
        forget_after(age: Duration) => |job| job.forget_after = Some(age);

        /// `--once-per`: a key is new again when `time` has passed since it was last printed.
        once_per(time: Duration) => |job| job.once_per = Some(time);

        /// `--as-of`: the time of the run, for the seen store.
        as_of(time: SystemTime) => |job| job.as_of = Some(time);

        /// `--stream`: `uniq` delivers each new record as it arrives, with a count of 1.
        ///
        /// If the job fails while its input is silent, one thread goes on waiting until that input gives more, or ends.
        stream(yes: bool) => |job| job.stream = yes;

        /// `dups --all`: every occurrence of each selected key.
        all(yes: bool) => |job| job.all = yes;

        /// `-c`: puts its count before each line of text.
        with_count(yes: bool) => |job| job.with_count = yes;

        /// `--order`: the order of the output.
        order(order: Order) => |job| job.order = Some(order);

        /// `-S`: the memory that the job may use. What the rest of your program holds comes on top.
        memory_bytes(bytes: u64) => |job| job.resources.memory = Some(Size(bytes));

        /// `-j`: the most threads to use.
        threads(threads: usize) => |job| job.resources.threads = Some(threads);

        /// `-T`: where to spill.
        temp_dir(folder: impl Into<PathBuf>) => |job| job.resources.temp_dir = Some(folder.into());

        /// `--connect`: counts on running workers, as in `"a:7411,b:7411=2"`.
        connect(workers: impl Into<String>) => |job| job.connect.push(workers.into());

        /// `--secret-file`: the secret of those workers.
        secret_file(file: impl Into<PathBuf>) => |job| job.secret_file = Some(file.into());
    }

    /// Has `warn` called with each warning. Otherwise they are dropped.
    pub fn on_warning(self, warn: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { observer: Arc::new(warn), ..self }
    }

    /// Runs the job, and writes to `writer` what the command would print. It needs no buffering.
    pub fn write_to(&self, mut writer: impl Write + Send) -> Result<Report, Error> {
        self.deliver(Delivery::Text(&mut writer, "the output"))
    }

    /// Runs the job, and replaces `file` by its output in one step, as `-o` does.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let words = folder.path().join("words.txt");
    /// std::fs::write(&words, "pear\nfig\npear\n")?;
    /// dupmill::Job::uniq().input(&words).order(dupmill::Order::Bytes).write_file(&words)?;
    /// assert_eq!(std::fs::read_to_string(&words)?, "fig\npear\n");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn write_file(&self, file: impl Into<PathBuf>) -> Result<Report, Error> {
        self.clone().with(|options| options.write.output = Some(file.into())).print()
    }

    /// Runs the job, and writes a file in `folder` for each input, as `--output-dir` with `--mirror` does.
    pub fn write_mirror(&self, folder: impl Into<PathBuf>) -> Result<Report, Error> {
        let mut job = self.clone();
        (job.options.write.output_dir, job.options.write.mirror) = (Some(folder.into()), true);
        job.print()
    }

    /// Runs the job, and prints to standard output.
    pub fn print(&self) -> Result<Report, Error> {
        self.deliver(
            Delivery::stdout().map_err(|cause| Error::new(cause, &self.options.cancellation))?,
        )
    }

    /// Runs the job, and calls `take` with each record (for `count`, each key) and its key's count.
    ///
    /// Calls come in output order, one at a time, from any of the job's threads. Records have no line
    /// end, and a CSV header is not among them. An error from `take` stops the job.
    pub fn for_each(
        &self,
        mut take: impl FnMut(&[u8], u64) -> io::Result<()> + Send,
    ) -> Result<Report, Error> {
        self.deliver(Delivery::Records(&mut take))
    }

    fn new(kind: Kind) -> Self {
        Self { options: Options { kind, ..Options::default() }, observer: Arc::new(|_: &str| {}) }
    }

    fn with(mut self, set: impl FnOnce(&mut Options)) -> Self {
        set(&mut self.options);
        self
    }

    fn deliver(&self, delivery: Delivery) -> Result<Report, Error> {
        dupmill_coordinator::run(&self.options, delivery, Arc::clone(&self.observer))
            .map_err(|cause| Error::new(cause, &self.options.cancellation))
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Job").field(&self.options).finish()
    }
}
