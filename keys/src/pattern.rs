//! Keys picked out by `--regex`, and the memory that finding them takes.

use dupmill_common::error::{Error, Result};
use dupmill_common::size::{KIB, MIB, Size};
use regex_automata::Input;
use regex_automata::meta::{Cache, Regex};
use regex_automata::nfa::thompson;
use regex_automata::util::primitives::NonMaxUsize;
use regex_automata::util::syntax;

use super::error::excerpt;
use super::greedy::SimplePattern;

/// The largest automaton that is built, whatever the memory, and a memory cap that has room for that automaton.
const MAX_AUTOMATON_BYTES: usize = 10 * MIB;
const AMPLE_MEMORY: Size = Size(128 << 20);
/// The largest cache of one lazy DFA. A search uses up to three.
const MAX_DFA_BYTES: usize = 2 * MIB;
/// The backtracker's record of where it has been.
const VISITED_BYTES: usize = 256 * KIB;

/// A compiled `--regex`. Clones share the automata.
#[derive(Clone, Debug)]
pub struct Pattern {
    unicode: Search,
    /// The search for records that are not UTF-8. In such a record the Unicode form's `.*` would stop at the first
    /// invalid byte, and so make different keys equal. `None` if the pattern needs Unicode.
    bytewise: Option<Search>,
    /// Set if both forms of the pattern are simple, and match the same ASCII text.
    shortcut: Option<SimplePattern>,
}

impl Pattern {
    /// Compiles `text` without passing a cap of `memory_bytes`.
    pub fn new(text: &str, memory_bytes: usize) -> Result<Self> {
        let (unicode, mut shortcut) = Search::new(text, true, memory_bytes)?;
        let bytewise = match Search::new(text, false, memory_bytes) {
            Err(Error::Usage(_)) => None,
            Err(error) => return Err(error),
            Ok((search, own_shortcut)) => {
                shortcut.take_if(|shortcut| own_shortcut.as_ref() != Some(shortcut));
                Some(search)
            }
        };
        Ok(Self { unicode, bytewise, shortcut })
    }

    /// The memory that the automata take, doubled for what compiling them has left on the heap.
    pub fn shared_bytes(&self) -> usize {
        self.searches().map(|search| 2 * search.regex.memory_usage()).sum()
    }

    /// The most memory that a thread needs for searching.
    pub fn thread_bytes(&self) -> usize {
        self.searches().map(|search| search.cache_bytes).sum()
    }

    /// The first match's first group, or the match if the pattern has no group.
    #[inline]
    pub(super) fn find<'a>(&mut self, record: &'a [u8]) -> Option<&'a [u8]> {
        match self.shortcut.as_ref().and_then(|shortcut| shortcut.find(record)) {
            Some(key) => Some(&record[key]),
            None => self.search(record),
        }
    }

    /// Like [`Pattern::find`], but without the shortcut.
    pub(super) fn search<'a>(&mut self, record: &'a [u8]) -> Option<&'a [u8]> {
        self.search_for(record).find(record)
    }

    /// Every group of the first match. A group that took no part in the match is empty.
    pub(super) fn find_groups<'a>(
        &mut self,
        record: &'a [u8],
    ) -> Option<impl Iterator<Item = &'a [u8]>> {
        let search = self.search_for(record);
        let cache = search.cache.get_or_insert_with(|| search.regex.create_cache().into());
        search.ends.resize(2 * search.regex.captures_len(), None);
        search.regex.search_slots_with(cache, &Input::new(record), &mut search.ends)?;
        Some(search.ends[2..].as_chunks().0.iter().map(|ends| match ends {
            [Some(start), Some(end)] => &record[start.get()..end.get()],
            _ => &[],
        }))
    }

    /// How many groups the pattern in `text` captures. An invalid pattern gives 0 here, and is refused when it is compiled.
    pub(super) fn count_groups(text: &str) -> usize {
        let tree = syntax::parse_with(text, &syntax::Config::new().utf8(false));
        tree.map_or(0, |tree| tree.properties().explicit_captures_len())
    }

    fn search_for(&mut self, record: &[u8]) -> &mut Search {
        match &mut self.bytewise {
            Some(bytewise) if str::from_utf8(record).is_err() => bytewise,
            _ => &mut self.unicode,
        }
    }

    fn searches(&self) -> impl Iterator<Item = &Search> {
        self.bytewise.iter().chain([&self.unicode])
    }
}

#[derive(Clone, Debug)]
struct Search {
    regex: Regex,
    /// The first search makes the cache, so that each thread's clone has its own.
    cache: Option<Box<Cache>>,
    /// The most that the cache grows to.
    cache_bytes: usize,
    /// Where each group of the latest match starts and ends.
    ends: Vec<Option<NonMaxUsize>>,
}

impl Search {
    fn new(
        text: &str,
        unicode: bool,
        memory_bytes: usize,
    ) -> Result<(Self, Option<SimplePattern>)> {
        let shown = || format!("--regex {}", excerpt(text.as_bytes()));
        let invalid = |error: &dyn std::error::Error| {
            // A syntax error is a drawing of several lines, of which the last is the cause.
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            Error::Usage(format!("{} is not valid: {cause}", shown()))
        };
        let tree = syntax::parse_with(text, &syntax::Config::new().unicode(unicode).utf8(false));
        let tree = tree.map_err(|error| invalid(&error))?;

        // Building an automaton takes about three times the automaton's size.
        let limit = (memory_bytes / 6).min(MAX_AUTOMATON_BYTES);
        let config = thompson::Config::new().utf8(false).nfa_size_limit(Some(limit));
        let forward = thompson::Compiler::new().configure(config).build_from_hir(&tree);
        let (forward_bytes, simulation_bytes) = match forward {
            // Two sets of states, with every group's start and end for each.
            Ok(nfa) => {
                (nfa.memory_usage(), 2 * 8 * nfa.states().len() * (1 + nfa.group_info().slot_len()))
            }
            Err(error) if error.size_limit().is_some() && limit < MAX_AUTOMATON_BYTES => {
                return Err(Error::Memory { need: shown(), memory: AMPLE_MEMORY });
            }
            Err(error) => return Err(invalid(&error)),
        };
        // Lazy DFAs are faster, but need a reverse automaton too, which is several times as large.
        let dfa_bytes = (memory_bytes / 256).min(MAX_DFA_BYTES);
        let build = |has_dfas| {
            let config = Regex::config().utf8_empty(false).nfa_size_limit(Some(limit));
            let config = config.hybrid(has_dfas).hybrid_cache_capacity(dfa_bytes);
            Regex::builder()
                .configure(config)
                .build_from_hir(&tree)
                .map_err(|error| invalid(&error))
        };
        let regex = build(forward_bytes <= memory_bytes / 32).or_else(|_| build(false))?;
        let cache_bytes = simulation_bytes + 3 * dfa_bytes + VISITED_BYTES;
        Ok((Self { regex, cache: None, cache_bytes, ends: Vec::new() }, SimplePattern::new(&tree)))
    }

    fn find<'a>(&mut self, record: &'a [u8]) -> Option<&'a [u8]> {
        let cache = self.cache.get_or_insert_with(|| self.regex.create_cache().into());
        if self.regex.captures_len() == 1 {
            return Some(&record[self.regex.search_with(cache, &Input::new(record))?.range()]);
        }
        let mut ends = [None::<NonMaxUsize>; 4];
        self.regex.search_slots_with(cache, &Input::new(record), &mut ends)?;
        Some(&record[ends[2]?.get()..ends[3]?.get()])
    }
}
