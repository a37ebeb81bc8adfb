//! Reads dates and times as nanoseconds since 1970.

use jiff::civil::{Date, DateTime};
use jiff::fmt::strtime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

/// Where times are counted from.
pub const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

/// Reads an ISO 8601 date or time. A time without an offset is in UTC. The text may end in ` UTC`, ` +0200` or both, as
/// BigQuery, git and Go write times.
pub fn iso_instant(text: &[u8]) -> Option<i128> {
    strict_iso_instant(text).or_else(|| {
        let text = text.strip_suffix(b" UTC").or(text.strip_suffix(b" GMT")).unwrap_or(text);
        match memchr::memrchr(b' ', text).map(|space| text.split_at(space)) {
            Some((time, [b' ', offset @ ..])) if matches!(offset, [b'+' | b'-' | b'Z', ..]) => {
                strict_iso_instant(&[time, offset].concat())
            }
            _ => strict_iso_instant(text),
        }
    })
}

fn strict_iso_instant(text: &[u8]) -> Option<i128> {
    let pieces = Pieces::parse(text).ok()?;
    let offset = pieces.to_numeric_offset();
    // A zone that is only named has no known offset.
    (offset.is_some() || pieces.time_zone_annotation().is_none())
        .then(|| nanoseconds(pieces.date().to_datetime(pieces.time().unwrap_or_default()), offset))
}

/// Reads a time in a `strptime` format. A missing year is taken to be a leap year, so that every day exists.
pub(super) fn formatted_instant(text: &[u8], format: &str) -> Option<i128> {
    let time = strtime::parse(format, text).ok()?;
    if let Some(timestamp) = time.timestamp() {
        return Some(timestamp.as_nanosecond());
    }
    let (year, month, day) = (time.year(), time.month(), time.day());
    // `%Y` would take the `25` of 2025 for the year 25.
    if let Some(year @ 0..100) = year {
        memchr::memmem::find(text, format!("{year:04}").as_bytes())?;
    }
    let goes_by_weeks_or_days = time.day_of_year().is_some()
        || time.iso_week().or(time.sunday_based_week()).or(time.monday_based_week()).is_some();
    let date = match goes_by_weeks_or_days {
        true => time.to_date(),
        false => Date::new(year.unwrap_or(1972), month.unwrap_or(1), day.unwrap_or(1)),
    };
    Some(nanoseconds(date.ok()?.to_datetime(time.to_time().ok()?), time.offset()))
}

/// A time without an `offset` is in UTC.
fn nanoseconds(time: DateTime, offset: Option<Offset>) -> i128 {
    let offset_seconds = offset.map_or(0, Offset::seconds);
    time.duration_since(EPOCH).as_nanos() - i128::from(offset_seconds) * 1_000_000_000
}
