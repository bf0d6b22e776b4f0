//! A policy image that has been verified.

use crate::features::QUANTIZED;
use crate::format::{
    self, Address, Channels, Dequantize, Header, Instruction, Prefix, Quantize, Space,
};
use crate::verify::Bounds;
use crate::{Features, LoadError, Mapping};

/// Embeds a policy image as a `&'static [u8]`, aligned so that it runs in place.
///
/// The path is relative to the calling file, as for [`include_bytes!`].
#[macro_export]
macro_rules! include_image {
    ($path:expr) => {{
        static IMAGE: &$crate::Aligned<[u8]> = &$crate::Aligned(*include_bytes!($path));
        &IMAGE.0
    }};
}

/// Bytes that start on a cache line. Images need a multiple of 4; vector kernels prefer 64.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
pub struct Aligned<T: ?Sized>(pub T);

/// An image whose checksum holds and whose every instruction stays inside its memory.
#[derive(Clone, Copy, Debug)]
pub struct Image<'a> {
    bytes: &'a [u8],
    id: u32,
    pub(crate) header: Header,
    pub(crate) program: &'a [u32],
    pub(crate) constants: &'a [f32],
    pub(crate) integer: Option<IntegerProgram<'a>>,
}

impl<'a> Image<'a> {
    /// How many bytes [`Self::len_from_prefix`] needs.
    pub const PREFIX_LEN: usize = size_of::<Prefix>();

    /// The length in bytes of the image that starts with `bytes`.
    pub fn len_from_prefix(bytes: &[u8]) -> Result<usize, LoadError> {
        Ok(read_prefix(bytes)?.len as usize)
    }

    /// Checks the image at the start of `bytes`, in time proportional to its length.
    pub fn verify(bytes: &'a [u8]) -> Result<Self, LoadError> {
        let prefix = read_prefix(bytes)?;
        let truncated = LoadError::Truncated { needed: prefix.len, given: bytes.len() as u32 };
        let bytes = bytes.get(..prefix.len as usize).ok_or(truncated)?;
        let checked = bytes.get(Self::PREFIX_LEN..).ok_or(LoadError::Header)?;
        let computed = format::CRC.checksum(checked);
        if computed != prefix.checksum {
            return Err(LoadError::Checksum { stored: prefix.checksum, computed });
        }
        if !bytes.as_ptr().cast::<u32>().is_aligned() {
            return Err(LoadError::Misaligned);
        }
        let mut image = Self::split(bytes, &prefix).ok_or(LoadError::Header)?;
        let missing = image.needs().without(Features::BUILT_IN);
        if !missing.is_empty() {
            return Err(LoadError::MissingFeatures { missing });
        }
        let bounds = Bounds::new(&image.header, image.constants.len());
        bounds.check_header(&image.header)?;
        bounds.check_program(image.program, image.needs())?;
        if QUANTIZED {
            image.integer = IntegerProgram::find(&image).filter(|program| {
                bounds.without_observation().check_program(program.rest, image.needs()).is_ok()
            });
        }
        Ok(image)
    }

    fn split(bytes: &'a [u8], prefix: &Prefix) -> Option<Self> {
        let header: &Header = bytemuck::checked::try_from_bytes(
            bytes.get(Self::PREFIX_LEN..)?.get(..size_of::<Header>())?,
        )
        .ok()?;
        let sections = &header.sections;
        let starts: &[u32; 6] = bytemuck::must_cast_ref(sections);
        let program = bytes.get(sections.program as usize..sections.observations as usize)?;
        let constants = bytes.get(sections.constants as usize..).filter(|_| starts.is_sorted())?;
        Some(Self {
            bytes,
            id: prefix.checksum,
            header: *header,
            program: bytemuck::try_cast_slice(program).ok()?,
            constants: bytemuck::try_cast_slice(constants).ok()?,
            integer: None,
        })
    }

    /// The whole image, and nothing after it.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// Its checksum, which tells policies apart.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// The runtime features that it needs.
    pub fn needs(&self) -> Features {
        self.header.needs
    }

    /// How many `f32` of scratch memory it needs, recurrent state included.
    pub fn scratch_len(&self) -> usize {
        self.header.scratch_len as usize
    }

    /// How many `f32` it carries from step to step.
    pub fn state_len(&self) -> usize {
        self.header.state_len as usize
    }

    /// How its network's output becomes the action.
    pub fn mapping(&self) -> Mapping {
        self.header.mapping
    }

    /// Microseconds between steps, where stated.
    pub fn period_us(&self) -> Option<u32> {
        Some(self.header.period_us).filter(|&period| period > 0)
    }

    /// Whether a spec or task named the channels, rather than the exporter.
    pub fn names_stated(&self) -> bool {
        self.header.names_stated != 0
    }

    /// What a step reads, in order. Each item is decoded on demand, so keep this out of the loop.
    pub fn observations(&self) -> Channels<'a> {
        let bytes = self.section(self.header.sections.observations, self.header.sections.actions);
        Channels::new(bytes, self.header.observation_len, false)
    }

    /// What a step writes, in order. Each item is decoded on demand.
    pub fn actions(&self) -> Channels<'a> {
        let bytes = self.section(self.header.sections.actions, self.header.sections.labels);
        Channels::new(bytes, self.header.action.len, self.needs().contains(Features::LEGGED))
    }

    /// The named numbers of its spec, such as `kp`. They are decoded on demand.
    pub fn constants(&self) -> impl Iterator<Item = (&'a str, &'a [f32])> + use<'a> {
        let words = self.constants;
        let values = move |offset, len| Address::new(Space::Constants, offset).span(len).of(words);
        self.actions().constants().map(move |it| (it.name, values(it.offset, it.len)))
    }

    /// One of those. A list with a value for each action is in the policy's order, which may not
    /// be the firmware's: read that with [`constant_for`](Self::constant_for).
    pub fn constant(&self, name: &str) -> Option<&'a [f32]> {
        self.constants().find(|(known, _)| *known == name).map(|(_, values)| values)
    }

    /// What a constant with one value, or with one for each action, holds for the named action.
    pub fn constant_for(&self, name: &str, action: &str) -> Option<f32> {
        let index = self.actions().position(|channel| channel.name == action)?;
        match self.constant(name)? {
            [same] => Some(*same),
            each => each.get(index).copied().filter(|_| each.len() == self.actions().len()),
        }
    }

    /// The commands for each choice, one row after another; empty unless the mapping is a table.
    pub fn commands(&self) -> &'a [f32] {
        self.header.commands.of(self.constants)
    }

    /// What the compiler recorded for `haltere inspect`.
    pub fn notes(&self) -> &'a str {
        let padded = self.section(self.header.sections.notes, self.header.sections.constants);
        str::from_utf8(padded).unwrap_or_default().trim_end_matches('\0')
    }

    /// A line for each instruction: the node it came from, or nothing if that is the one before's.
    pub fn labels(&self) -> &'a str {
        str::from_utf8(self.section(self.header.sections.labels, self.header.sections.notes))
            .unwrap_or_default()
    }

    fn section(&self, start: u32, end: u32) -> &'a [u8] {
        self.bytes.get(start as usize..end as usize).unwrap_or_default()
    }

    /// The header, for tools.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The program without its `Return`, for tools.
    pub fn instructions(&self) -> impl Iterator<Item = Instruction<'a>> + use<'a> {
        let mut program = self.program;
        core::iter::from_fn(move || {
            Instruction::decode(&mut program).filter(|_| !program.is_empty())
        })
    }
}

fn read_prefix(bytes: &[u8]) -> Result<Prefix, LoadError> {
    if !bytes.starts_with(&format::MAGIC) {
        return Err(LoadError::NotAnImage);
    }
    let truncated =
        LoadError::Truncated { needed: Image::PREFIX_LEN as u32, given: bytes.len() as u32 };
    let prefix: Prefix = (bytes.get(..Image::PREFIX_LEN))
        .and_then(|start| bytemuck::try_pod_read_unaligned(start).ok())
        .ok_or(truncated)?;
    if prefix.version != format::VERSION {
        return Err(LoadError::Version { found: prefix.version, supported: format::VERSION });
    }
    Ok(prefix)
}

/// A program, and the conversions at its two ends that integers make needless.
#[derive(Clone, Copy, Debug)]
pub(crate) struct IntegerProgram<'a> {
    pub(crate) first: &'a Quantize,
    pub(crate) rest: &'a [u32],
    /// Absent if `f32` instructions end the program.
    pub(crate) last: Option<&'a Dequantize>,
}

impl<'a> IntegerProgram<'a> {
    fn find(image: &Image<'a>) -> Option<Self> {
        let header = &image.header;
        let mut rest = image.program;
        let observation = Address::new(Space::Observation, 0).span(header.observation_len);
        let first = match Instruction::decode(&mut rest)? {
            Instruction::Quantize(first) if first.input == observation => first,
            _ => return None,
        };
        let last = match image.instructions().last()? {
            Instruction::Dequantize(last) if last.out.span(last.input.len) == header.action => {
                Some(last)
            }
            _ => None,
        };
        Some(Self { first, rest, last: last.filter(|_| header.applied_action.len == 0) })
    }
}
