//! Lets threads decode the starts of later splits, while one thread decodes the split that is due.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use dupmill_common::error::Result;
use dupmill_common::threads::lock;

use super::SplitSummary;
use super::portions::{PIECE_CHUNKS, Portions};
use super::stream::TextStream;
use crate::context::IoContext;

/// A portion that is not due yet, or the failure to read it. It is taken out when it is due.
type Waiting<'a> = Arc<Mutex<Option<Result<TextStream<'a>>>>>;

/// Hands out portions in order, each with whatever text has been read for it in advance.
pub(super) struct HeadStarts<'a> {
    context: &'a IoContext,
    /// How many splits may be open at once. Their decoders all fit, so none ever waits for another's memory.
    decoders: usize,
    decoder_bytes: usize,
    queue: Mutex<Queue<'a>>,
}

struct Queue<'a> {
    waiting: VecDeque<Waiting<'a>>,
    /// The portions after the waiting ones.
    portions: Portions<'a>,
    /// Whether the last waiting one is a piece. Pieces keep all threads busy, so nothing is read past one.
    ends_in_piece: bool,
}

impl<'a> HeadStarts<'a> {
    /// For `portions` of splits that have been read before, and then showed `summaries`.
    pub fn new(portions: Portions<'a>, summaries: &[SplitSummary], context: &'a IoContext) -> Self {
        let decoder_bytes = summaries.iter().map(|summary| summary.decoder_bytes).max();
        let decoder_bytes = decoder_bytes.unwrap_or(0);
        let affordable = context.budget.unused_bytes() / 2 / decoder_bytes.max(1);
        let queue = Queue { waiting: VecDeque::new(), portions, ends_in_piece: false };
        let decoders = affordable.clamp(1, context.layout().threads);
        Self { context, decoders, decoder_bytes, queue: queue.into() }
    }

    /// The next portion. The one before it must have closed its decoder.
    pub fn next(&self) -> Result<Option<TextStream<'a>>> {
        let mut queue = lock(&self.queue);
        let Some(waiting) = queue.waiting.pop_front() else { return self.cut(&mut queue) };
        queue.ends_in_piece &= !queue.waiting.is_empty();
        drop(queue);
        lock(&waiting).take().transpose()
    }

    /// Reads a little more of the earliest split that no other thread is reading. Returns false if
    /// there is none, or no room for its text.
    pub fn advance(&self) -> Result<bool> {
        let step_bytes = PIECE_CHUNKS * self.context.layout().chunk_bytes;
        // Text that is read ahead cannot be dropped, so it must leave room for every decoder and its next step.
        let kept_free_bytes = self.decoders * self.decoder_bytes.saturating_add(step_bytes);
        for index in 0..self.decoders - 1 {
            if self.context.budget.unused_bytes() < kept_free_bytes {
                break;
            }
            let Some(waiting) = self.waiting(index)? else { break };
            let Ok(mut portion) = waiting.try_lock() else { continue };
            let Some(Ok(stream)) = &mut *portion else { continue };
            match stream.read_ahead(step_bytes) {
                Ok(true) => {
                    self.context.observer.took_shortcut("head starts");
                    return Ok(true);
                }
                Ok(false) => {}
                Err(error) => *portion = Some(Err(error)),
            }
        }
        Ok(false)
    }

    /// The portion that waits at `index`, if one may.
    fn waiting(&self, index: usize) -> Result<Option<Waiting<'a>>> {
        let mut queue = lock(&self.queue);
        if index == queue.waiting.len()
            && !queue.ends_in_piece
            && let Some(portion) = self.cut(&mut queue)?
        {
            queue.ends_in_piece = portion.is_piece();
            queue.waiting.push_back(Arc::new(Some(Ok(portion)).into()));
        }
        Ok(queue.waiting.get(index).cloned())
    }

    fn cut(&self, queue: &mut Queue<'a>) -> Result<Option<TextStream<'a>>> {
        let mut portion = queue.portions.next()?;
        if let Some(stream) = &mut portion {
            stream.decoder_size.most_bytes = self.decoder_bytes;
        }
        Ok(portion)
    }
}
