//! The settings of a plant, and the values that each takes.

/// One setting of a plant. Every value is a number: a choice is its index.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Parameter {
    /// The key of `--env-set`.
    pub name: &'static str,
    /// What it changes, and its unit.
    pub about: &'static str,
    /// Its value in a new plant.
    pub default: f64,
    /// The values that it takes.
    pub kind: Kind,
}

/// The values that a [`Parameter`] takes. Limits are inclusive.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// A number between two limits.
    Real(f64, f64),
    /// A whole number between two limits.
    Whole(u32, u32),
    /// One of some words.
    Choice(&'static [&'static str]),
}

impl Kind {
    /// Off or on.
    pub const FLAG: Self = Self::Choice(&["false", "true"]);
}

impl core::fmt::Display for Kind {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        match *self {
            Self::Real(low, high) => write!(f, "a number from {low} to {high}"),
            Self::Whole(low, high) => write!(f, "a whole number from {low} to {high}"),
            Self::Choice(words) => words.iter().enumerate().try_for_each(|(index, word)| {
                write!(f, "{}{word}", if index == 0 { "" } else { " or " })
            }),
        }
    }
}

/// Why a parameter was not changed.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum ParameterError {
    /// The plant has none of that name.
    #[error("the plant has no such parameter")]
    Unknown,
    /// The value is not one that it takes.
    #[error("the value must be {0}")]
    Invalid(Kind),
}

impl Parameter {
    /// A number from `low` to `high`.
    pub const fn real(
        name: &'static str,
        about: &'static str,
        default: f64,
        low: f64,
        high: f64,
    ) -> Self {
        Self { name, about, default, kind: Kind::Real(low, high) }
    }

    /// Whether it takes `value`.
    pub fn check(&self, value: f64) -> Result<(), ParameterError> {
        let whole = value as u32;
        let is_whole = f64::from(whole) == value;
        let valid = match self.kind {
            Kind::Real(low, high) => (low..=high).contains(&value),
            Kind::Whole(low, high) => is_whole && (low..=high).contains(&whole),
            Kind::Choice(words) => is_whole && (whole as usize) < words.len(),
        };
        valid.then_some(()).ok_or(ParameterError::Invalid(self.kind))
    }
}
