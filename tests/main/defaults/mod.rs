//! With default settings, no job ends with exit 0 and a wrong answer, lost data or a leak.

/// Makes a test of each case: its files, the arguments, and how it ends in every mode.
macro_rules! cases {
    ($($name:ident: [$($file:literal = $text:expr),*], $arguments:expr => $outcome:expr;)*) => {$(
        #[test]
        fn $name() {
            let sandbox = crate::jobs::with(&[$(($file, AsRef::<[u8]>::as_ref(&$text))),*]);
            crate::jobs::check::check(&sandbox, $arguments, $outcome);
        }
    )*};
}

mod formats;
mod ignore;
mod keys;
mod layout;
mod lists;
mod outputs;
mod partitions;
mod similar;

use crate::jobs::check::Outcome;

fn prints(text: &str) -> Outcome<'_> {
    Outcome::Prints(text.as_bytes())
}

fn warns<'a>(text: &'a str, words: &'a str) -> Outcome<'a> {
    Outcome::Warns(text.as_bytes(), words)
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}
