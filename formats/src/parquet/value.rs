//! What the stored values of a column mean, and how they are written as text.

use std::io::Write;

use base64::Engine;
use dupmill_keys::{EPOCH, push_json_string};
use jiff::SignedDuration;
use num_bigint::BigInt;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type};
use parquet::data_type::Int96;
use parquet::schema::types::ColumnDescriptor;

use crate::input::added_columns::AddedValue;

const NANOSECONDS_PER_DAY: i64 = 86_400_000_000_000;
/// The first of January 1970, as INT96 counts days.
const JULIAN_EPOCH: i64 = 2_440_588;
/// A decimal that claims more places than this is taken for plain bytes.
const MAX_SCALE: i32 = 1000;

/// A value as it is stored.
#[derive(Clone, Copy, Debug)]
pub(super) enum Stored<'a> {
    Boolean(bool),
    /// An INT96 is its nanoseconds since 1970.
    Integer(i128),
    Float(f32),
    Double(f64),
    Bytes(&'a [u8]),
}

impl Stored<'_> {
    /// The library's own conversion wraps round outside the years 1677 to 2262.
    pub fn of_int96(time: &Int96) -> Stored<'_> {
        let [low, high, day] = [0, 1, 2].map(|word| time.data()[word]);
        let days = i64::from(day as i32) - JULIAN_EPOCH;
        let within_day = i64::from(high) << 32 | i64::from(low);
        Stored::Integer(i128::from(days) * i128::from(NANOSECONDS_PER_DAY) + i128::from(within_day))
    }

    /// Its length, if that has no small bound.
    #[inline]
    pub fn bytes(self) -> usize {
        if let Self::Bytes(bytes) = self { bytes.len() } else { 0 }
    }
}

impl AddedValue {
    /// What the row with this `number` in its file has, unless that is null.
    pub(super) fn in_row(&self, number: u64) -> Option<(Kind, Stored<'_>)> {
        let integer = |number: i64| {
            (Kind::Integer { bits: 64, is_signed: true }, Stored::Integer(number.into()))
        };
        Some(match *self {
            Self::Null => return None,
            Self::Integer(number) => integer(number),
            Self::Counter { start, step } => {
                integer(start.wrapping_add(step.wrapping_mul(number as i64)))
            }
            Self::Date(days) => (Kind::Date, Stored::Integer(days.into())),
            Self::Text(ref text) => (Kind::String, Stored::Bytes(text.as_bytes())),
        })
    }
}

/// What a column's values mean. A `unit` is in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Boolean,
    Integer { bits: u32, is_signed: bool },
    Float { bits: u32 },
    Decimal { scale: u32 },
    Date,
    Time { unit: i64 },
    Timestamp { unit: i64, is_utc: bool },
    String,
    Uuid,
    Binary,
}

impl Kind {
    /// In a key, an INT96 time is an instant, as Spark and Hive mean it, and so equals a timestamp in UTC.
    pub const INT96_KEY: Self = Self::Timestamp { unit: 1, is_utc: true };
    /// The kind of `column`, by its logical type, or else by the older annotation.
    pub fn of(column: &ColumnDescriptor) -> Self {
        use ConvertedType as Old;
        let in_nanoseconds = |unit| match unit {
            TimeUnit::MILLIS => 1_000_000,
            TimeUnit::MICROS => 1000,
            TimeUnit::NANOS => 1,
        };
        let integer = |bits, is_signed| Self::Integer { bits, is_signed };
        let scale = column.type_scale().max(0);
        match (column.logical_type_ref(), column.converted_type(), column.physical_type()) {
            (Some(LogicalType::Time(time)), ..) => Self::Time { unit: in_nanoseconds(time.unit) },
            (Some(LogicalType::Timestamp(time)), ..) => Self::Timestamp {
                unit: in_nanoseconds(time.unit),
                is_utc: time.is_adjusted_to_u_t_c,
            },
            (Some(LogicalType::Uuid), ..) => Self::Uuid,
            (Some(LogicalType::Float16), ..) => Self::Float { bits: 16 },
            (_, Old::UTF8 | Old::ENUM | Old::JSON, _) => Self::String,
            (_, Old::DECIMAL, _) if scale <= MAX_SCALE => Self::Decimal { scale: scale as u32 },
            (_, Old::DATE, _) => Self::Date,
            (_, Old::TIME_MILLIS, _) => Self::Time { unit: 1_000_000 },
            (_, Old::TIME_MICROS, _) => Self::Time { unit: 1000 },
            (_, Old::TIMESTAMP_MILLIS, _) => Self::Timestamp { unit: 1_000_000, is_utc: true },
            (_, Old::TIMESTAMP_MICROS, _) => Self::Timestamp { unit: 1000, is_utc: true },
            (_, old @ (Old::INT_8 | Old::UINT_8), _) => integer(8, old == Old::INT_8),
            (_, old @ (Old::INT_16 | Old::UINT_16), _) => integer(16, old == Old::INT_16),
            (_, old, Type::INT32) => integer(32, old != Old::UINT_32),
            (_, old, Type::INT64) => integer(64, old != Old::UINT_64),
            (.., Type::INT96) => Self::Timestamp { unit: 1, is_utc: false },
            (.., Type::BOOLEAN) => Self::Boolean,
            (.., Type::FLOAT) => Self::Float { bits: 32 },
            (.., Type::DOUBLE) => Self::Float { bits: 64 },
            (.., Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY) => Self::Binary,
        }
    }

    /// Its name. Values of two kinds can be equal only if those have one name.
    pub fn name(self) -> String {
        match self {
            Self::Boolean => "boolean".into(),
            Self::Integer { .. } => "integer".into(),
            Self::Float { bits } => format!("float{bits}"),
            Self::Decimal { scale } => format!("decimal with {scale} places"),
            Self::Date => "date".into(),
            Self::Time { .. } => "time".into(),
            Self::Timestamp { is_utc: true, .. } => "timestamp".into(),
            Self::Timestamp { is_utc: false, .. } => "timestamp without zone".into(),
            Self::String => "string".into(),
            Self::Uuid => "UUID".into(),
            Self::Binary => "binary".into(),
        }
    }

    /// Whether JSON has its values as strings.
    pub fn is_quoted(self) -> bool {
        !matches!(
            self,
            Self::Boolean | Self::Integer { .. } | Self::Float { .. } | Self::Decimal { .. }
        )
    }

    /// The nanoseconds that `value` stands for, if it is a date or a time.
    pub fn nanoseconds(self, value: Stored) -> Option<i128> {
        let Stored::Integer(number) = value else { return None };
        let unit = match self {
            Self::Date => NANOSECONDS_PER_DAY,
            Self::Time { unit } | Self::Timestamp { unit, .. } => unit,
            _ => return None,
        };
        Some(number * i128::from(unit))
    }

    /// Appends `value` as JSON. Binary data is in Base64.
    pub fn push_json(self, value: Stored, out: &mut Vec<u8>) {
        match (self, value) {
            (Self::String, Stored::Bytes(text)) => push_json_string(text, out),
            (Self::Binary, Stored::Bytes(bytes)) => {
                push_json_string(base64::prelude::BASE64_STANDARD.encode(bytes).as_bytes(), out)
            }
            _ => {
                out.extend(self.is_quoted().then_some(b'"'));
                self.push_text(value, out);
                out.extend(self.is_quoted().then_some(b'"'));
            }
        }
    }

    /// Appends `value` as text. Different values of one kind have different texts.
    pub fn push_text(self, value: Stored, out: &mut Vec<u8>) {
        if let Some(nanoseconds) = self.nanoseconds(value) {
            return self.push_time(nanoseconds, out);
        }
        let written = match (self, value) {
            (Self::Decimal { scale }, Stored::Integer(digits)) => {
                return push_decimal(digits, scale, out);
            }
            (Self::Decimal { scale }, Stored::Bytes(bytes)) => {
                return push_decimal(BigInt::from_signed_bytes_be(bytes), scale, out);
            }
            (Self::Float { .. }, Stored::Bytes(&[low, high])) => {
                let number = half::f16::from_le_bytes([low, high]).to_f32();
                return self.push_text(Stored::Float(number), out);
            }
            (Self::Uuid, Stored::Bytes(bytes)) => {
                bytes.iter().enumerate().try_for_each(|(at, byte)| {
                    write!(out, "{}{byte:02x}", if matches!(at, 4 | 6 | 8 | 10) { "-" } else { "" })
                })
            }
            (Self::Integer { bits, is_signed: false }, Stored::Integer(number)) => {
                write!(out, "{}", number.rem_euclid(1 << bits.max(32)))
            }
            (_, Stored::Integer(number)) => match i64::try_from(number) {
                Ok(narrow) => out.write_all(itoa::Buffer::new().format(narrow).as_bytes()),
                Err(_) => write!(out, "{number}"),
            },
            (_, Stored::Boolean(truth)) => write!(out, "{truth}"),
            (_, Stored::Float(number)) if number.is_finite() => write!(out, "{number:?}"),
            (_, Stored::Float(number)) => {
                return self.push_text(Stored::Double(number.into()), out);
            }
            (_, Stored::Double(f64::INFINITY)) => write!(out, "Infinity"),
            (_, Stored::Double(f64::NEG_INFINITY)) => write!(out, "-Infinity"),
            (_, Stored::Double(number)) => write!(out, "{number:?}"),
            (_, Stored::Bytes(bytes)) => out.write_all(bytes),
        };
        written.expect("a vector takes any bytes");
    }

    /// The same as a part of a key, where -0 must equal 0.
    #[inline]
    pub fn push_key_text(self, value: Stored, out: &mut Vec<u8>) {
        // Adding 0 turns -0 into 0.
        let value = match value {
            Stored::Float(number) => Stored::Float(number + 0.0),
            Stored::Double(number) => Stored::Double(number + 0.0),
            other => other,
        };
        self.push_text(value, out);
    }

    /// In ISO 8601; or, beyond the years that it has, as a number of nanoseconds.
    fn push_time(self, nanoseconds: i128, out: &mut Vec<u8>) {
        // The library's instants end a day before 9999-12-31, which tables use for "no end".
        let since_epoch = SignedDuration::try_from_nanos_i128(nanoseconds);
        let written = match (self, since_epoch.and_then(|since| EPOCH.checked_add(since).ok())) {
            (_, None) => write!(out, "{nanoseconds}"),
            (Self::Timestamp { is_utc: true, .. }, Some(time)) => write!(out, "{time}Z"),
            (Self::Date, Some(time)) => write!(out, "{}", time.date()),
            (Self::Time { .. }, Some(time)) if time.date() == EPOCH.date() => {
                write!(out, "{}", time.time())
            }
            (_, Some(time)) => write!(out, "{time}"),
        };
        written.expect("a vector takes any bytes");
    }
}

/// Appends the number that is `unscaled` with this many places after its point.
fn push_decimal(unscaled: impl ToString, scale: u32, out: &mut Vec<u8>) {
    let (text, scale) = (unscaled.to_string(), scale as usize);
    let (sign, digits) = text.split_at(usize::from(text.starts_with('-')));
    let digits = format!("{digits:0>width$}", width = scale + 1);
    let (whole, fraction) = digits.split_at(digits.len() - scale);
    out.extend([sign, whole, if scale > 0 { "." } else { "" }, fraction].concat().bytes());
}
