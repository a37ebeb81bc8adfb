//! The labels of `--encoding`, and the way back from UTF-8.

use dupmill_common::error::{Error, Result};
use dupmill_keys::excerpt;
use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};

/// Python's and Windows' names for encodings, without their hyphens, that differ from any WHATWG label.
const OTHER_NAMES: [(&str, &str); 9] = [
    ("cp932", "shift_jis"),
    ("cp936", "gbk"),
    ("cp949", "euc-kr"),
    ("cp950", "big5"),
    ("cp65001", "utf-8"),
    ("utf8sig", "utf-8"),
    ("utf16le", "utf-16le"),
    ("utf16be", "utf-16be"),
    ("macroman", "macintosh"),
];

/// The encoding that `label` names. If it is only another program's name for one, the error gives the label to use.
pub(crate) fn encoding_of_label(label: &str) -> Result<&'static Encoding> {
    let find = |label: &str| Encoding::for_label_no_replacement(label.as_bytes());
    find(label).ok_or_else(|| {
        let (hyphenated, joined) = (label.replace('_', "-"), label.replace(['-', '_', ' '], "").to_ascii_lowercase());
        let other = OTHER_NAMES.iter().find(|(name, _)| *name == joined).map(|(_, label)| *label);
        let way_out = match other.into_iter().chain([&*hyphenated, &*joined]).find(|label| find(label).is_some()) {
            Some(label) => &format!("write --encoding {label}"),
            None => "give a WHATWG label, such as latin1, windows-1252, shift_jis, gbk or utf-16le, or convert the file with `iconv`",
        };
        Error::Usage(format!("--encoding {label} is not known; {way_out}"))
    })
}

/// `text`, which is UTF-8, in another `encoding`.
pub(crate) fn from_utf8(text: &[u8], encoding: &'static Encoding) -> Result<Vec<u8>> {
    let unfit = || {
        Error::Other(format!(
            "{} cannot be written in {}, the encoding of the file that is replaced; write the output elsewhere",
            excerpt(text),
            encoding.name()
        ))
    };
    let text = str::from_utf8(text).map_err(|_| unfit())?;
    // The library decodes UTF-16, but does not encode it.
    if encoding == UTF_16LE || encoding == UTF_16BE {
        let to_bytes = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
        return Ok(text.encode_utf16().flat_map(to_bytes).collect());
    }
    let (bytes, _, has_unfit_character) = encoding.encode(text);
    if has_unfit_character { Err(unfit()) } else { Ok(bytes.into()) }
}
