//! Writes the benchmark's inputs, and digests its answers so that they can be compared.
//!
//! A workload is a shuffled sequence of ids and a way to render an id as a line. A line's text is
//! drawn from a generator seeded with its id, so a repeated id repeats the line and no line has to
//! be remembered. There are no dependencies: `compare.py` builds this with plain `rustc -O`.

use std::fs::File;
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::ops::RangeInclusive;
use std::process::ExitCode;

const USAGE: &str =
    "usage: workloads generate urls|logs|visits|words|docs|edits|people|constant|prefixed LINES
       workloads generate crowd|names|pairs|distinct|night-after-KEYS LINES
       workloads digest|caseless-digest [FILE]...";

const BUFFER_BYTES: usize = 1 << 20;

/// The alphabet, each letter about as often as in English.
const LETTERS: &[u8] = b"aaaaaaabbcccddddeeeeeeeeeeffgghhhhhiiiiiijkllllmmm\
                         nnnnnnooooooppqrrrrrssssssttttttttuuuvwwxyyz";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match arguments.as_slice() {
        [command, name, lines] if command == "generate" => {
            lines.parse().map_err(|_| io::Error::other(USAGE)).and_then(|n| generate(name, n))
        }
        [command, paths @ ..] if command == "digest" => digest(paths, false),
        [command, paths @ ..] if command == "caseless-digest" => digest(paths, true),
        _ => Err(io::Error::other(USAGE)),
    };
    match outcome {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn generate(name: &str, lines: usize) -> io::Result<()> {
    let vocabulary = Vocabulary::new();
    let url = |random: &mut Random, line: &mut Vec<u8>| url(&vocabulary, random, line);
    match name {
        "urls" => write_lines(&shuffled_ids(lines, 0.95, 0.04), url),
        "logs" => write_lines(&zipf_ids(lines, lines / 20), |random, line| {
            log_line(&vocabulary, random, line)
        }),
        "visits" => write_lines(&zipf_ids(lines, lines / 20), |random, line| {
            visit(&vocabulary, random, line)
        }),
        "people" => people(&vocabulary, lines),
        "words" => write_lines(&shuffled_ids(lines, 23.0 / 48.0, 14.0 / 48.0), |random, line| {
            random.append(LETTERS, 7..=12, line);
            Ok(())
        }),
        "docs" => write_lines(&shuffled_ids(lines, 0.8, 0.15), |random, line| {
            document(&vocabulary, random, line)
        }),
        "edits" => write_lines(&shuffled_ids(lines, 0.95, 0.04), |random, line| {
            let original = Random::for_line(!(random.below(lines) as u32));
            edited(&vocabulary, original, 125, random, line)
        }),
        "crowd" => write_texts(lines, |random| {
            let original = &mut Random(6);
            let mut words = [(); 150].map(|()| &*vocabulary.words[original.below(30_000)]);
            for _ in 0..random.within(1..=4) {
                words[random.below(words.len())] = &vocabulary.words[random.below(30_000)];
            }
            words.join(" ")
        }),
        "names" => write_texts(lines, |random| {
            format!("Acme Trading {} Ltd", random.within(1_000_000..=9_999_999))
        }),
        "pairs" => write_lines(&shuffled_ids(lines, 1.0, 0.0), |random, line| {
            let [first, second] = [(); 2].map(|()| &vocabulary.words[random.below(30_000)]);
            write!(line, "{first} {second}")
        }),
        "constant" => write_lines(&vec![0; lines], url),
        "prefixed" => {
            let prefix = "common/prefix/".repeat(74);
            write_lines(&shuffled_ids(lines, 0.95, 0.04), |random, line| {
                line.extend(prefix.as_bytes());
                url(random, line)
            })
        }
        "distinct" => write_lines(&night_ids(0, lines), url),
        _ => match name.strip_prefix("night-after-").map(str::parse) {
            Some(Ok(known)) => write_lines(&night_ids(known, lines), url),
            _ => Err(io::Error::other(USAGE)),
        },
    }
}

fn write_lines(
    ids: &[u32],
    render: impl Fn(&mut Random, &mut Vec<u8>) -> io::Result<()>,
) -> io::Result<()> {
    let mut output = BufWriter::with_capacity(BUFFER_BYTES, io::stdout().lock());
    let mut line = Vec::new();
    for &id in ids {
        line.clear();
        render(&mut Random::for_line(id), &mut line)?;
        line.push(b'\n');
        output.write_all(&line)?;
    }
    output.flush()
}

/// JSON Lines with an `id`, which is the line's number from 0, and a `text` that needs no escapes.
fn write_texts(lines: usize, text: impl Fn(&mut Random) -> String) -> io::Result<()> {
    let mut output = BufWriter::with_capacity(BUFFER_BYTES, io::stdout().lock());
    for id in 0..lines as u32 {
        writeln!(output, r#"{{"id":"{id}","text":"{}"}}"#, text(&mut Random::for_line(id)))?;
    }
    output.flush()
}

/// Ids in random order. The distinct ids, and those that repeat, are given as shares of `lines`.
fn shuffled_ids(lines: usize, distinct_share: f64, repeated_share: f64) -> Vec<u32> {
    let [distinct, repeated] =
        [distinct_share, repeated_share].map(|share| (lines as f64 * share).ceil() as u32);
    let mut random = Random(1);
    let further_copies = std::iter::repeat_with(|| random.below(repeated as usize) as u32);
    let mut ids: Vec<u32> =
        (0..distinct).chain(0..repeated).chain(further_copies).take(lines).collect();
    for last in (1..lines).rev() {
        ids.swap(last, random.below(last + 1));
    }
    ids
}

/// The ids from `known` on, in turn with ids drawn from those below it, if there are any.
fn night_ids(known: usize, lines: usize) -> Vec<u32> {
    let mut random = Random(known as u64);
    let id = |line: usize| match (known, line % 2) {
        (0, _) => line,
        (_, 0) => known + line / 2,
        _ => random.below(known),
    };
    (0..lines).map(id).map(|id| id as u32).collect()
}

/// Ids below `universe`, the nth most frequent drawn about 1/n as often as the first.
fn zipf_ids(draws: usize, universe: usize) -> Vec<u32> {
    let mut random = Random(2);
    (0..draws).map(|_| (universe as f64 + 1.0).powf(random.fraction()) as u32 - 1).collect()
}

fn url(vocabulary: &Vocabulary, random: &mut Random, line: &mut Vec<u8>) -> io::Result<()> {
    let section = random.pick(&["blog", "news", "products", "search", "users", "wiki"]);
    let [first, second, third] = [(); 3].map(|()| vocabulary.word(random));
    write!(line, "https://www.example.com/{section}/{first}-{second}-{third}?id=")?;
    random.append(b"0123456789abcdef", 12..=12, line);
    Ok(())
}

/// A URL on one of thousands of hosts, of which a few have most of the pages.
fn visit(vocabulary: &Vocabulary, random: &mut Random, line: &mut Vec<u8>) -> io::Result<()> {
    let [host, section, first, second] = [(); 4].map(|()| vocabulary.word(random));
    write!(line, "https://www.{host}.example/{section}/{first}-{second}?id=")?;
    random.append(b"0123456789abcdef", 16..=16, line);
    Ok(())
}

/// CSV whose addresses are drawn from seven for each ten rows, and whose cities from 5,000.
fn people(vocabulary: &Vocabulary, rows: usize) -> io::Result<()> {
    let mut output = BufWriter::with_capacity(BUFFER_BYTES, io::stdout().lock());
    let mut random = Random(4);
    writeln!(output, "id,email,name,day,amount,city")?;
    for id in 1..=rows {
        let person = random.below((rows * 7).div_ceil(10));
        let mut own = Random::for_line(person as u32);
        let [first, last] = [(); 2].map(|()| &vocabulary.words[own.below(vocabulary.words.len())]);
        let [month, day, cents] = [12, 28, 100_000].map(|bound| 1 + random.below(bound));
        let city = &vocabulary.words[random.below(5000)];
        write!(output, r#"{id},{first}{person}@mail.example,"{last}, {first}","#)?;
        writeln!(output, "2025-{month:02}-{day:02},{}.{:02},{city}ton", cents / 100, cents % 100)?;
    }
    output.flush()
}

fn log_line(vocabulary: &Vocabulary, random: &mut Random, line: &mut Vec<u8>) -> io::Result<()> {
    let level = random.pick(&["INFO", "INFO", "INFO", "DEBUG", "WARN", "ERROR"]);
    let method = random.pick(&["GET", "GET", "GET", "POST", "PUT", "DELETE"]);
    let status = random.pick(&[200, 200, 200, 204, 301, 404, 500]);
    let [host, subnet, client] = [32, 256, 256].map(|bound| random.below(bound));
    let (resource, item) = (vocabulary.word(random), random.below(100_000));
    let action = random.pick(&["edit", "log", "raw", "tags"]);
    write!(line, "{level} web-{host:02} 10.0.{subnet}.{client} {method} ")?;
    write!(line, "/api/v2/{resource}/{item}/{action} status={status}")
}

/// JSON in the compact form, so that a peer that parses and rewrites it gives the same bytes.
/// The text that `original` gives, with one word in `rarity` replaced.
fn edited(
    vocabulary: &Vocabulary,
    mut original: Random,
    rarity: usize,
    random: &mut Random,
    line: &mut Vec<u8>,
) -> io::Result<()> {
    write!(line, r#"{{"id":"{:016x}","text":""#, random.next())?;
    for _ in 0..original.within(60..=620) {
        let word = vocabulary.word(&mut original);
        let word = if random.below(rarity) == 0 { vocabulary.word(random) } else { word };
        line.extend(word.as_bytes());
        line.push(b' ');
    }
    write!(line, r#""}}"#)
}

fn document(vocabulary: &Vocabulary, random: &mut Random, line: &mut Vec<u8>) -> io::Result<()> {
    let length_bytes = random.within(300..=3700);
    write!(line, r#"{{"id":"{:016x}","text":""#, random.next())?;
    while line.len() < length_bytes {
        line.extend(vocabulary.word(random).as_bytes());
        line.extend(match random.below(256) {
            0 => br".\n\n".as_slice(),
            1 => br#" \"sic\" "#,
            2 => " \u{2013} ".as_bytes(),
            3..16 => b". ",
            16..32 => b", ",
            _ => b" ",
        });
    }
    write!(line, r#"{}."}}"#, vocabulary.word(random))
}

/// Made-up words, used as unevenly as real ones are, so that text compresses like prose.
struct Vocabulary {
    words: Vec<String>,
    /// Indexes into `words`, each as often as its word should be used.
    usage: Vec<u32>,
}

impl Vocabulary {
    fn new() -> Self {
        let mut random = Random(3);
        let words: Vec<String> = (1..=30_000_usize)
            .map(|rank| {
                let length = 2 + rank.ilog10() as usize + random.below(4);
                let vowel_parity = random.below(2);
                let letters = (0..length).map(|index| match index % 2 == vowel_parity {
                    true => random.pick(b"aaeeeiioou"),
                    false => random.pick(b"bcddfghhllmnnprrssttvwy"),
                });
                letters.map(char::from).collect()
            })
            .collect();
        Self { usage: zipf_ids(1 << 17, words.len()), words }
    }

    fn word(&self, random: &mut Random) -> &str {
        &self.words[random.pick(&self.usage) as usize]
    }
}

/// SplitMix64.
struct Random(u64);

impl Random {
    /// Scrambles the id first, so that the lines of neighbouring ids have nothing in common.
    fn for_line(id: u32) -> Self {
        Self(Self(id.into()).next())
    }

    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let bits = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ (bits >> 31)
    }

    fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.next()) * bound as u128) >> 64) as usize
    }

    fn within(&mut self, range: RangeInclusive<usize>) -> usize {
        range.start() + self.below(range.end() - range.start() + 1)
    }

    fn fraction(&mut self) -> f64 {
        (self.next() >> 11) as f64 / (1_u64 << 53) as f64
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    fn append(&mut self, alphabet: &[u8], length: RangeInclusive<usize>, line: &mut Vec<u8>) {
        let length = self.within(length);
        line.extend((0..length).map(|_| self.pick(alphabet)));
    }
}

/// Prints the number of lines, a digest that ignores their order, and one that depends on it.
fn digest(paths: &[String], is_caseless: bool) -> io::Result<()> {
    let (mut lines, mut contents, mut sequence) = (0_u64, 0_u64, 0_u64);
    let mut line = Vec::new();
    for path in paths {
        let mut input = BufReader::with_capacity(BUFFER_BYTES, File::open(path)?);
        while input.read_until(b'\n', &mut line)? > 0 {
            if is_caseless {
                line.make_ascii_lowercase();
            }
            let mut hasher = DefaultHasher::new();
            hasher.write(&line);
            let hash = hasher.finish();
            lines += 1;
            contents = contents.wrapping_add(hash);
            sequence = Random(sequence ^ hash).next();
            line.clear();
        }
    }
    writeln!(io::stdout(), "{lines} {contents:016x} {sequence:016x}")
}
