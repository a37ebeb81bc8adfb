//! The builder of the four jobs.

use std::fmt;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use dupmill_common::observer::Observer;
use dupmill_common::size::Size;
use dupmill_coordinator::Delivery;
use dupmill_coordinator::options::{Kind, Options};

use crate::{Error, Missing, Order, Quoting, Report};

/// One of the four jobs, with its inputs and options.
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

    /// `--glob`: one more pattern for the files to read in folders, or with `!` for those to leave out.
    pub fn glob(self, pattern: impl Into<String>) -> Self {
        self.with(|options| options.read.globs.push(pattern.into()))
    }

    /// `--encoding`: converts inputs and lists from this WHATWG encoding, as in `"windows-1252"`.
    pub fn encoding(self, label: impl Into<String>) -> Self {
        self.with(|options| options.read.encoding = Some(label.into()))
    }

    /// `--comment`: lines that start with `prefix` are no records.
    pub fn comment(self, prefix: impl Into<String>) -> Self {
        self.with(|options| options.read.key.comment = Some(prefix.into()))
    }

    /// `--raw`: CR and byte-order marks are data.
    pub fn raw(self, yes: bool) -> Self {
        self.with(|options| options.read.raw = yes)
    }

    /// `-z`: records end in NUL, in and out.
    pub fn zero_terminated(self, yes: bool) -> Self {
        self.with(|options| options.read.zero_terminated = yes)
    }

    /// `--skip-empty`: leaves out lines that are empty or all white space.
    pub fn skip_empty(self, yes: bool) -> Self {
        self.with(|options| options.read.skip_empty = yes)
    }

    /// `--max-line`: a longer record is an error.
    pub fn max_line_bytes(self, bytes: u64) -> Self {
        self.with(|options| options.read.max_line = Some(Size(bytes)))
    }

    /// `-k`: the fields, CSV columns or JSON paths that make the key, as in `"1,3"` or `"meta.url"`.
    pub fn key(self, list: impl Into<String>) -> Self {
        self.with(|options| options.read.key.key = Some(list.into()))
    }

    /// `--ignore`: the key is all columns or JSON members except these, as in `"loaded_at,_id"`.
    pub fn ignore(self, list: impl Into<String>) -> Self {
        self.with(|options| options.read.key.ignore = Some(list.into()))
    }

    /// `-t`: the character between fields.
    pub fn separator(self, separator: char) -> Self {
        self.with(|options| options.read.key.separator = Some(separator.into()))
    }

    /// `--regex`: the key is the groups of the first match, or the match if there is no group.
    pub fn regex(self, pattern: impl Into<String>) -> Self {
        self.with(|options| options.read.key.regex = Some(pattern.into()))
    }

    /// `--lines`: records are plain lines, whatever the names of the files say.
    pub fn lines(self, yes: bool) -> Self {
        self.with(|options| options.read.key.lines = yes)
    }

    /// `--csv`: records are CSV, under a header.
    pub fn csv(self, yes: bool) -> Self {
        self.with(|options| options.read.key.csv = yes)
    }

    /// `--no-header`: the CSV has no header.
    pub fn no_header(self, yes: bool) -> Self {
        self.with(|options| options.read.key.no_header = yes)
    }

    /// `--quoting`: what quotes and backslashes mean in CSV.
    pub fn quoting(self, quoting: Quoting) -> Self {
        self.with(|options| options.read.key.quoting = Some(quoting))
    }

    /// `--jsonl`: each line is a JSON value.
    pub fn jsonl(self, yes: bool) -> Self {
        self.with(|options| options.read.key.jsonl = yes)
    }

    /// `--as-written`: JSON numbers, arrays and objects are equal only if they are written alike.
    pub fn as_written(self, yes: bool) -> Self {
        self.with(|options| options.read.key.by_value = yes.then_some(false))
    }

    /// `--by-value`: JSON is compared by value, which is the default. It undoes [`Job::as_written`].
    pub fn by_value(self, yes: bool) -> Self {
        self.with(|options| options.read.key.by_value = yes.then_some(true))
    }

    /// `-i`: compares keys after Unicode simple case folding.
    pub fn ignore_case(self, yes: bool) -> Self {
        self.with(|options| options.read.key.fold.ignore_case = yes)
    }

    /// `--trim`: compares without white space around each field.
    pub fn trim(self, yes: bool) -> Self {
        self.with(|options| options.read.key.fold.trim = yes)
    }

    /// `--normalize`: compares in Unicode NFKC.
    pub fn normalize(self, yes: bool) -> Self {
        self.with(|options| options.read.key.fold.normalize = yes)
    }

    /// `--missing`: what becomes of a record that has no key.
    pub fn missing(self, missing: Missing) -> Self {
        self.with(|options| options.read.missing = Some(missing))
    }

    /// `--digest`: compares keys by a 128-bit digest, so that their length costs no memory.
    pub fn digest(self, yes: bool) -> Self {
        self.with(|options| options.digest = yes)
    }

    /// `--exclude`: leaves out the keys of one more list.
    pub fn exclude(self, list: impl Into<PathBuf>) -> Self {
        self.with(|options| options.exclude.push(list.into()))
    }

    /// `--intersect`: keeps only the keys that are in this or another such list.
    pub fn intersect(self, list: impl Into<PathBuf>) -> Self {
        self.with(|options| options.intersect.push(list.into()))
    }

    /// `--plain-lists`: the lists hold bare keys, one a line.
    pub fn plain_lists(self, yes: bool) -> Self {
        self.with(|options| options.plain_lists = yes)
    }

    /// `--min-count`: only keys that occur at least so often.
    pub fn min_count(self, count: u64) -> Self {
        self.with(|options| options.min_count = Some(count))
    }

    /// `--max-count`: only keys that occur at most so often.
    pub fn max_count(self, count: u64) -> Self {
        self.with(|options| options.max_count = Some(count))
    }

    /// `--top`: only so many of the most frequent keys.
    pub fn top(self, keys: u64) -> Self {
        self.with(|options| options.top = Some(keys))
    }

    /// `--keep`: which record stands for a key, as in `"last"` or `"max:updated_at"`. A further call breaks the ties.
    pub fn keep(self, which: impl Into<String>) -> Self {
        self.with(|options| options.keep.push(which.into()))
    }

    /// `--similar`: keys count as repeats of a kept one if their similarity to it is at least `threshold`, from 0.5 to 1.
    pub fn similar(self, threshold: f64) -> Self {
        self.with(|options| options.similar = Some(threshold))
    }

    /// `--shingle`: what similarity is measured by, as in `"5"` words or `"3c"` characters.
    pub fn shingle(self, length: impl Into<String>) -> Self {
        self.with(|options| options.shingle = Some(length.into()))
    }

    /// `--audit`: writes a line of JSON to `file` for each record that is not printed.
    pub fn audit(self, file: impl Into<PathBuf>) -> Self {
        self.with(|options| options.write.audit = Some(file.into()))
    }

    /// `--seen`: `uniq` drops the keys that the store in `folder` holds. Once the output is delivered, it adds those that it printed.
    pub fn seen(self, folder: impl Into<PathBuf>) -> Self {
        self.with(|options| options.write.seen = Some(folder.into()))
    }

    /// `--forget-after`: a key that was last met longer ago than `age` is new again.
    pub fn forget_after(self, age: Duration) -> Self {
        self.with(|options| options.forget_after = Some(age))
    }

    /// `--once-per`: a key is new again when `time` has passed since it was last printed.
    pub fn once_per(self, time: Duration) -> Self {
        self.with(|options| options.once_per = Some(time))
    }

    /// `--as-of`: the time of the run, for the seen store.
    pub fn as_of(self, time: SystemTime) -> Self {
        self.with(|options| options.as_of = Some(time))
    }

    /// `--stream`: `uniq` delivers each new record as it arrives, with a count of 1.
    ///
    /// If the job fails while its input is silent, one thread goes on waiting until that input gives more, or ends.
    pub fn stream(self, yes: bool) -> Self {
        self.with(|options| options.stream = yes)
    }

    /// `dups --all`: every occurrence of each selected key.
    pub fn all(self, yes: bool) -> Self {
        self.with(|options| options.all = yes)
    }

    /// `-c`: puts its count before each line of text.
    pub fn with_count(self, yes: bool) -> Self {
        self.with(|options| options.with_count = yes)
    }

    /// `--order`: the order of the output.
    pub fn order(self, order: Order) -> Self {
        self.with(|options| options.order = Some(order))
    }

    /// `-S`: the memory that the job may use. What the rest of your program holds comes on top.
    pub fn memory_bytes(self, bytes: u64) -> Self {
        self.with(|options| options.resources.memory = Some(Size(bytes)))
    }

    /// `-j`: the most threads to use.
    pub fn threads(self, threads: usize) -> Self {
        self.with(|options| options.resources.threads = Some(threads))
    }

    /// `-T`: where to spill.
    pub fn temp_dir(self, folder: impl Into<PathBuf>) -> Self {
        self.with(|options| options.resources.temp_dir = Some(folder.into()))
    }

    /// `--connect`: counts on running workers, as in `"a:7411,b:7411=2"`.
    pub fn connect(self, workers: impl Into<String>) -> Self {
        self.with(|options| options.connect.push(workers.into()))
    }

    /// `--secret-file`: the secret of those workers.
    pub fn secret_file(self, file: impl Into<PathBuf>) -> Self {
        self.with(|options| options.secret_file = Some(file.into()))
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
        dupmill_coordinator::run_printing(&self.options, Arc::clone(&self.observer)).map_err(Error)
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
        dupmill_coordinator::run(&self.options, delivery, Arc::clone(&self.observer)).map_err(Error)
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Job").field(&self.options).finish()
    }
}
