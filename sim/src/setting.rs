//! The value of one `KEY=VALUE` setting: fixed, or drawn afresh for each episode.

use haltere_envs::{Kind, Parameter, Rng, uniform};

use crate::Error;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Setting {
    pub parameter: Parameter,
    pub low: f64,
    pub high: f64,
}

impl Setting {
    /// Reads a value, or a range `LOW..HIGH` that includes both ends.
    pub fn parse(parameter: Parameter, text: &str) -> Result<Self, Error> {
        let value = |text: &str| {
            let word = match parameter.kind {
                Kind::Choice(words) => {
                    words.iter().position(|word| word.eq_ignore_ascii_case(text.trim()))
                }
                _ => None,
            };
            let value = word.map(|index| index as f64).or_else(|| text.trim().parse().ok());
            value.filter(|&value| parameter.check(value).is_ok())
        };
        let (first, second) = ends(text);
        let (first, second) =
            value(first).zip(value(second)).ok_or_else(|| Error::InvalidValue {
                name: parameter.name.into(),
                value: text.trim().into(),
                kind: parameter.kind,
            })?;
        Ok(Self { parameter, low: first.min(second), high: first.max(second) })
    }

    pub fn varies(&self) -> bool {
        self.low < self.high
    }

    pub fn draw(&self, rng: &mut dyn Rng) -> f64 {
        match self.parameter.kind {
            Kind::Real(..) => uniform(rng, self.low, self.high),
            _ => uniform(rng, self.low, self.high + 1.0).floor().min(self.high),
        }
    }
}

/// The two ends of `LOW..HIGH`, or one value twice.
pub(crate) fn ends(text: &str) -> (&str, &str) {
    // With three dots it is unclear which number the third belongs to.
    text.split_once("..").filter(|_| !text.contains("...")).unwrap_or((text, text))
}

/// The settings whose key is `key`, and then the rest.
pub(crate) fn split(
    settings: &[impl AsRef<str>],
    key: &str,
) -> Result<(Vec<String>, Vec<String>), Error> {
    let (mut chosen, mut rest) = (Vec::new(), Vec::new());
    for setting in settings.iter().map(AsRef::as_ref) {
        let (name, _) =
            setting.split_once('=').ok_or_else(|| Error::MalformedSetting(setting.into()))?;
        if name.trim().eq_ignore_ascii_case(key) { &mut chosen } else { &mut rest }
            .push(setting.into());
    }
    Ok((chosen, rest))
}
