//! An image as a C header: its bytes, its sizes, an index for each channel, and its interface.

use std::collections::HashSet;
use std::fmt::Write;

use haltere_runtime::{Channel, Follow, Image};

/// The header's text. Every identifier in it starts with `name`.
pub fn header(image: &Image, name: &str) -> String {
    let name = match identifier(name) {
        name if name.starts_with(|first: char| first.is_ascii_alphabetic()) => name,
        name => identifier(&format!("policy {name}")),
    };
    let (upper, lower) = (name.to_uppercase(), name.to_lowercase());
    let observations = indices(&format!("{upper}_OBSERVATION"), image.observations());
    let actions = indices(&format!("{upper}_ACTION"), image.actions());
    let tables = [("observations", image.observations()), ("actions", image.actions())].map(
        |(side, channels)| {
            let rows: String = channels.map(|channel| row(&channel)).collect();
            format!("static const haltere_channel {lower}_{side}[] = {{\n{rows}}};\n")
        },
    );
    let (tables, period_us) = (tables.concat(), image.period_us().unwrap_or(0));
    let period =
        image.period_us().map_or(String::new(), |us| format!("#define {upper}_PERIOD_US {us}u\n"));
    let mut bytes = String::with_capacity(6 * image.bytes().len());
    for line in image.bytes().chunks(16) {
        bytes.push_str("   ");
        line.iter().for_each(|byte| write!(bytes, " 0x{byte:02x},").expect("a string has room"));
        bytes.push('\n');
    }
    format!(
        "/* A policy image, written by `haltere compile`. Do not edit. */
#ifndef {upper}_IMAGE_H
#define {upper}_IMAGE_H

#include <stdalign.h>
#include <stdint.h>

#define {upper}_IMAGE_BYTES {len}u
#define {upper}_SCRATCH_FLOATS {scratch}u
{period}
enum {{
{observations}}};

enum {{
{actions}}};

alignas(8) static const uint8_t {lower}_image[{upper}_IMAGE_BYTES] = {{
{bytes}}};

/* After haltere.h, also the interface that the policy states. */
#ifdef HALTERE_H
#include <math.h>

#define {upper}_GUARD_FLOATS \\
    ({upper}_OBSERVATIONS * HALTERE_GUARD_FLOATS_PER_OBSERVATION + {upper}_ACTIONS * HALTERE_GUARD_FLOATS_PER_ACTION)

{tables}static const haltere_interface {lower}_interface = {{
    {lower}_observations, {upper}_OBSERVATIONS, {lower}_actions, {upper}_ACTIONS, {period_us}u,
}};
#endif

#endif
",
        len = image.bytes().len(),
        scratch = image.scratch_len().max(1),
    )
}

/// Every field of a `haltere_channel` in order, as C++17 has no designators.
fn row(channel: &Channel) -> String {
    let Channel { name, unit, low, high, discrete, safe, max_rate, follow, .. } = *channel;
    let follows = follow.map_or("NULL".into(), |it| quoted(it.observation));
    let Follow { holds, ramp_to, ramp_us, settle_us, .. } = follow.unwrap_or(Follow::new(""));
    let (name, unit, has_safe) = (quoted(name), quoted(unit), safe.is_some());
    let [low, high, safe, max_rate, ramp_to] =
        [low, high, safe.unwrap_or(0.0), max_rate.unwrap_or(0.0), ramp_to].map(float);
    format!(
        "    {{{name}, {low}, {high}, {unit}, {discrete}, {has_safe}, {safe}, {max_rate}, 0, \
         {follows}, {holds}, {ramp_to}, {ramp_us}u, {settle_us}u}},\n"
    )
}

fn float(value: f32) -> String {
    match value {
        f32::INFINITY => "INFINITY".into(),
        f32::NEG_INFINITY => "-INFINITY".into(),
        _ if value.is_nan() => "NAN".into(),
        _ => format!("{value:?}f"),
    }
}

/// A string literal that holds `text`, whatever is in it.
fn quoted(text: &str) -> String {
    let escaped = text.bytes().map(|byte| match byte {
        _ if byte.is_ascii_alphanumeric() || b" _-./".contains(&byte) => {
            char::from(byte).to_string()
        }
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

/// One enumerator for each channel, and then their count, as the plural of `prefix`.
fn indices<'a>(prefix: &str, channels: impl ExactSizeIterator<Item = Channel<'a>>) -> String {
    let natural = Vec::from_iter(channels.map(|it| identifier(it.name).to_uppercase()));
    let (count, mut lines) = (natural.len(), String::new());
    // A name that has to be made up must not take another channel's own.
    let (reserved, mut taken) = (HashSet::<&String>::from_iter(&natural), HashSet::new());
    for (index, own) in natural.iter().enumerate() {
        let mut name = own.clone();
        while name.is_empty()
            || (name != *own && reserved.contains(&name))
            || !taken.insert(name.clone())
        {
            name = identifier(&format!("{name} {index}"));
        }
        lines += &format!("    {prefix}_{name} = {index},\n");
    }
    lines + &format!("    {prefix}S = {count}\n")
}

/// Keeps ASCII letters and digits, and joins their runs with underscores.
fn identifier(text: &str) -> String {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_made_up_name_takes_no_other_channels_own() {
        let lines =
            super::indices("X", ["v", "V", "v_1"].map(super::Channel::unbounded).into_iter());
        assert!(lines.contains("X_V_1 = 2,") && lines.contains("X_V_1_1 = 1,"), "{lines}");
    }
}
