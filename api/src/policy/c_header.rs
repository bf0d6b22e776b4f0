//! An image as a C header: its bytes, its sizes, and an index for each observation and action.

use std::collections::HashSet;
use std::fmt::Write;

use haltere_runtime::{Channel, Image};

/// The header's text. Every identifier in it starts with `name`.
pub fn header(image: &Image, name: &str) -> String {
    let name = match identifier(name) {
        name if name.starts_with(|first: char| first.is_ascii_alphabetic()) => name,
        name => identifier(&format!("policy {name}")),
    };
    let (upper, lower) = (name.to_uppercase(), name.to_lowercase());
    let observations = indices(&format!("{upper}_OBSERVATION"), image.observations());
    let actions = indices(&format!("{upper}_ACTION"), image.actions());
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

#endif
",
        len = image.bytes().len(),
        scratch = image.scratch_len().max(1),
    )
}

/// One enumerator for each channel, and then their count, as the plural of `prefix`.
fn indices<'a>(prefix: &str, channels: impl ExactSizeIterator<Item = Channel<'a>>) -> String {
    let (count, mut taken, mut lines) = (channels.len(), HashSet::new(), String::new());
    for (index, channel) in channels.enumerate() {
        let mut name = identifier(channel.name).to_uppercase();
        while name.is_empty() || !taken.insert(name.clone()) {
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
