//! The decoded text of inputs that will be read again, kept for as long as nothing else wants the memory.

use std::io::{self, Read};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use dupmill_common::error::Result;
use dupmill_common::files::ReadAt;
use dupmill_common::memory::{Budget, PageBuffer, PageHolder};
use dupmill_common::threads::lock;

use super::bytes::{Bytes, Cuttable, stream_of};
use super::decode::DecoderSize;

/// The texts of a job's first splits.
pub struct KeptTexts {
    /// One for each split.
    texts: Vec<Mutex<Option<Box<Text>>>>,
    /// Set once the pool has been found empty. From then on no text grows.
    is_short_of_pages: AtomicBool,
    budget: Arc<Budget>,
}

struct Text {
    pages: PageBuffer,
    is_whole: bool,
    decoder_size: DecoderSize,
}

impl KeptTexts {
    /// Room for this many `splits`. It should be the budget's first holder, so that texts go before entries are spilled.
    pub fn new(splits: usize, budget: &Arc<Budget>) -> Arc<Self> {
        let texts = (0..splits).map(|_| Mutex::default()).collect();
        let kept =
            Arc::new(Self { texts, is_short_of_pages: false.into(), budget: Arc::clone(budget) });
        budget.add_holder(Arc::downgrade(&kept) as Weak<dyn PageHolder>);
        kept
    }

    /// The `bytes` of `split`, kept as they are read from a decoder of `size`.
    pub fn keep(self: &Arc<Self>, split: usize, mut bytes: Bytes, size: &DecoderSize) -> Bytes {
        if split >= self.texts.len() || self.is_short_of_pages.load(Relaxed) {
            return bytes;
        }
        let (pages, decoder_size) = (self.budget.page_buffer(), size.clone());
        *lock(&self.texts[split]) = Some(Box::new(Text { pages, is_whole: false, decoder_size }));
        let all = Arc::clone(self);
        stream_of(move |buffer| {
            let count = bytes.read(buffer)?;
            let mut kept = lock(&all.texts[split]);
            if let Some(text) = &mut *kept {
                text.is_whole = count == 0;
                if all.is_short_of_pages.load(Relaxed) || !text.pages.append(&[&buffer[..count]]) {
                    *kept = None;
                }
            }
            Ok(count)
        })
    }

    /// Gives up the text of `split` to one reading of it, if it has all of that.
    pub(super) fn take(&self, split: usize) -> Option<Cuttable> {
        let text = lock(self.texts.get(split)?).take().filter(|text| text.is_whole)?;
        let (bytes, decoder_bytes) = (text.pages.bytes() as u64, text.decoder_size.taken_bytes());
        Some(Cuttable { text: Arc::new(*text), bytes, is_stored: false, decoder_bytes })
    }
}

impl PageHolder for KeptTexts {
    fn make_room(&self) -> Result<bool> {
        if self.is_short_of_pages.swap(true, Relaxed) {
            return Ok(false);
        }
        self.texts.iter().for_each(|text| *lock(text) = None);
        Ok(true)
    }
}

impl ReadAt for Text {
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.pages.copy_to(buffer, offset as usize);
        Ok(())
    }

    fn place(&self) -> String {
        "memory".into()
    }
}
