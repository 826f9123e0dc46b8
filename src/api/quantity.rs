//! Kubernetes quantities as exact integers.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use super::Problem;
use num_bigint::BigUint;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

const MAX_TEXT_LEN: usize = 64;
const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];

/// Thousandths of a unit, from 0 to 10^21 units. Finer amounts round up, as in the scheduler.
///
/// The bound leaves room to add 10^14 quantities in an `i128`, so sums cannot overflow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity(i128);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", Problem::from(*self))]
pub enum QuantityError {
    Malformed,
    Negative,
    TooLarge,
    TooLong,
}

/// It continues a sentence that starts with the field's name.
impl From<QuantityError> for Problem {
    fn from(error: QuantityError) -> Self {
        match error {
            QuantityError::Malformed => {
                Self::new("is not a quantity", "write a number such as 2, 500m or 4Gi")
            }
            QuantityError::Negative => Self::new("is negative", "write 0 or more"),
            QuantityError::TooLarge => "is larger than 1e21, the most that podgate counts".into(),
            QuantityError::TooLong => Self::new(
                format!("is longer than {MAX_TEXT_LEN} characters"),
                "use a suffix such as Gi",
            ),
        }
    }
}

impl Quantity {
    pub const ZERO: Self = Self(0);
    pub const ONE: Self = Self(1000);
    pub const MAX: Self = Self(10_i128.pow(24));

    /// Clamps to the range of a quantity.
    pub fn from_millis(millis: i128) -> Self {
        Self(millis.clamp(0, Self::MAX.0))
    }

    pub fn millis(self) -> i128 {
        self.0
    }

    pub fn checked_add(self, other: Self) -> Option<Self> {
        Some(Self(self.0 + other.0)).filter(|sum| *sum <= Self::MAX)
    }

    pub fn checked_mul(self, factor: Self) -> Option<Self> {
        let product = self.0.checked_mul(factor.0)?.checked_add(999)? / 1000;
        Some(Self(product)).filter(|product| *product <= Self::MAX)
    }

    /// Parses `text` into billionths, for weights, which may be finer than a thousandth.
    pub fn parse_nanos(text: &str) -> Result<i128, QuantityError> {
        parse_scaled(text, 9)
    }
}

impl FromStr for Quantity {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        parse_scaled(text, 3).map(Self)
    }
}

/// The value of `text` times 10^`scale`, rounded up.
fn parse_scaled(text: &str, scale: u32) -> Result<i128, QuantityError> {
    if text.len() > MAX_TEXT_LEN {
        return Err(QuantityError::TooLong);
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let number_len = unsigned
        .find(|c: char| !c.is_ascii_digit() && c != '.')
        .unwrap_or(unsigned.len());
    let (number, suffix) = unsigned.split_at(number_len);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits = BigUint::parse_bytes(&[whole.as_bytes(), fraction.as_bytes()].concat(), 10)
        .ok_or(QuantityError::Malformed)?;
    let (shift, exponent) = parse_suffix(suffix).ok_or(QuantityError::Malformed)?;
    if digits == BigUint::ZERO {
        return Ok(0);
    }
    if text.starts_with('-') {
        return Err(QuantityError::Negative);
    }

    // Past ±200 the result no longer depends on the exponent, and the power would be costly.
    let exponent = exponent.clamp(-200, 200) + i64::from(scale) - fraction.len() as i64;
    let power = BigUint::from(10_u8).pow(exponent.unsigned_abs() as u32);
    let scaled = if exponent >= 0 {
        (digits << shift) * power
    } else {
        ((digits << shift) + &power - 1_u8) / power
    };
    i128::try_from(scaled)
        .ok()
        .filter(|value| *value <= 10_i128.pow(21 + scale))
        .ok_or(QuantityError::TooLarge)
}

/// The power of two and the power of ten that a suffix stands for.
fn parse_suffix(suffix: &str) -> Option<(usize, i64)> {
    if let Some(index) = BINARY_SUFFIXES.iter().position(|s| *s == suffix) {
        return Some((10 * (index + 1), 0));
    }
    if let Some(index) = DECIMAL_SUFFIXES.iter().position(|s| *s == suffix) {
        return Some((0, 3 * index as i64 - 9));
    }
    Some((0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?))
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 % 1000 != 0 {
            return write!(f, "{}m", self.0);
        }
        let units = self.0 / 1000;
        // `Ki` and `k` are left out: they would turn 1024 CPUs into `1Ki`.
        let binary = (2..=6).map(|n| (1_i128 << (10 * n), BINARY_SUFFIXES[n - 1]));
        let decimal = (2..=6).map(|n| (1000_i128.pow(n as u32), DECIMAL_SUFFIXES[n + 3]));
        let (unit, suffix) = binary
            .chain(decimal)
            .filter(|(unit, _)| units != 0 && units % unit == 0)
            .max()
            .unwrap_or((1, ""));
        write!(f, "{}{suffix}", units / unit)
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(QuantityVisitor)
    }
}

struct QuantityVisitor;

impl de::Visitor<'_> for QuantityVisitor {
    type Value = Quantity;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a quantity such as 2, 500m or 4Gi")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Quantity, E> {
        text.parse()
            .map_err(|error| E::custom(format_args!("{text:.MAX_TEXT_LEN$} {error}")))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Quantity, E> {
        self.visit_str(&format!("{number:e}"))
    }
}

impl JsonSchema for Quantity {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Quantity".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string"})
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn millis(text: &str) -> Result<i128, QuantityError> {
        text.parse().map(Quantity::millis)
    }

    #[test]
    fn every_notation_is_exact() {
        for (text, expected) in [
            ("0", 0),
            ("-0", 0),
            ("250m", 250),
            ("+1.5", 1500),
            (".5", 500),
            ("5.", 5000),
            ("1.5Ki", 1_536_000),
            ("2e3", 2_000_000),
            ("2E-2", 20),
            ("9E", 9 * 10_i128.pow(21)),
            ("18446744073709552", 18_446_744_073_709_552_000),
            ("0e999999999", 0),
        ] {
            assert_eq!(millis(text), Ok(expected), "{text}");
        }
    }

    #[test]
    fn amounts_below_a_thousandth_round_up() {
        for text in ["1n", "999u", "0.0001", "1e-999999999"] {
            assert_eq!(millis(text), Ok(1), "{text}");
        }
    }

    #[test]
    fn bad_text_names_its_fault() {
        for text in [
            "", ".", "m", "1.2.3", "1e", "1 Gi", "1gi", "--1", "1_0", "１",
        ] {
            assert_eq!(millis(text), Err(QuantityError::Malformed), "{text}");
        }
        assert_eq!(millis("-1"), Err(QuantityError::Negative));
        assert_eq!(millis("1e999999999"), Err(QuantityError::TooLarge));
        assert_eq!(millis("1001E"), Err(QuantityError::TooLarge));
        assert_eq!(millis(&"1".repeat(65)), Err(QuantityError::TooLong));
    }

    #[test]
    fn display_picks_the_usual_suffix() {
        for text in ["0", "1500m", "1024", "4Gi", "500M", "9E"] {
            assert_eq!(text.parse::<Quantity>().unwrap().to_string(), text);
        }
    }

    proptest! {
        #[test]
        fn display_parses_back(base in 0..1_000_000_i128, shift in 0..60_u32) {
            let quantity = Quantity::from_millis(base << shift);
            prop_assert_eq!(quantity.to_string().parse(), Ok(quantity));
        }

        #[test]
        fn parsed_values_stay_in_range(text in "[-+]?[0-9.]{0,30}([eE][-+]?[0-9]{0,22}|[a-zA-Z]{0,2})") {
            if let Ok(quantity) = text.parse::<Quantity>() {
                prop_assert!((Quantity::ZERO..=Quantity::MAX).contains(&quantity));
            }
        }
    }
}
