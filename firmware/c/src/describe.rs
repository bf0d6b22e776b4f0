//! What an image says of itself: names, constants, integer scales, and the parts that it needs.

use core::ffi::c_char;

use haltere_runtime::{Features, Image, IntegerScale, LoadError, Side};

use crate::interface::text;
use crate::pointer::{Handle, give, input, one};
use crate::policy::haltere_policy;
use crate::status::*;

/// An image that has been verified.
pub struct haltere_image {}

impl haltere_image {
    pub(crate) fn pointer(image: &Image) -> *const Self {
        core::ptr::from_ref(image).cast()
    }
}

unsafe fn verified(image: *const haltere_image) -> Result<&'static Image<'static>> {
    // SAFETY: only `haltere_image::pointer` makes one.
    unsafe { one(image.cast()) }
}

/// Some of an image's text. It has no terminating zero: print it with `%.*s`.
#[repr(C)]
pub struct haltere_text {
    /// UTF-8.
    pub start: *const c_char,
    /// In bytes.
    pub length: usize,
}

/// One of a policy's observations or actions.
#[repr(C)]
pub struct haltere_channel_info {
    /// Its name.
    pub name: haltere_text,
    /// Empty if there is none.
    pub unit: haltere_text,
    /// The least valid value, or `-INFINITY`.
    pub low: f32,
    /// The greatest valid value, or `INFINITY`.
    pub high: f32,
    /// Whether it takes whole numbers only.
    pub discrete: bool,
}

/// What a channel's integers mean: `value = integer * step + offset`.
#[repr(C)]
pub struct haltere_scale {
    /// The value of one.
    pub step: f32,
    /// The value of zero.
    pub offset: f32,
}

/// A loaded policy's image, for as long as it is loaded. Null if it is not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn haltere_policy_image(policy: *mut haltere_policy) -> *const haltere_image {
    // SAFETY: the header's rules.
    let policy = unsafe { haltere_policy::value(policy) };
    policy.map_or(core::ptr::null(), |policy| haltere_image::pointer(policy.image()))
}

/// After `HALTERE_MISSING_FEATURES`, the name of a part that the image needs and this library lacks,
/// such as `"i16"`. Empty if there is none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn haltere_missing_part(
    image: *const u8,
    image_bytes: usize,
) -> *const c_char {
    // SAFETY: the header's rules.
    let result = unsafe { input(image, image_bytes) }.map(Image::verify);
    let Ok(Err(LoadError::MissingFeatures { missing })) = result else { return c"".as_ptr() };
    let parts = [
        (Features::I16, c"i16"),
        (Features::I8, c"i8"),
        (Features::TENSOR, c"tensor"),
        (Features::MATH, c"math"),
        (Features::LEGGED, c"legged"),
    ];
    let found = parts.iter().find(|(part, _)| missing.contains(*part));
    found.map_or(c"one from a newer release", |(_, name)| name).as_ptr()
}

unsafe fn describe(
    image: *const haltere_image,
    side: Side,
    index: usize,
    info: *mut haltere_channel_info,
) -> haltere_status {
    let text = |text: &str| haltere_text { start: text.as_ptr().cast(), length: text.len() };
    // SAFETY: the header's rules.
    status(|| unsafe {
        let it = verified(image)?.channels(side).nth(index).ok_or(HALTERE_NOT_FOUND)?;
        let (name, unit) = (text(it.name), text(it.unit));
        give(
            info,
            haltere_channel_info { name, unit, low: it.low, high: it.high, discrete: it.discrete },
        )
    })
}

/// Describes an observation.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn haltere_image_observation(
    image: *const haltere_image,
    index: usize,
    info: *mut haltere_channel_info,
) -> haltere_status {
    // SAFETY: the header's rules.
    unsafe { describe(image, Side::Observation, index, info) }
}

/// Describes an action.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn haltere_image_action(
    image: *const haltere_image,
    index: usize,
    info: *mut haltere_channel_info,
) -> haltere_status {
    // SAFETY: the header's rules.
    unsafe { describe(image, Side::Action, index, info) }
}

unsafe fn find(
    image: *const haltere_image,
    side: Side,
    name: *const c_char,
    index: *mut usize,
) -> haltere_status {
    // SAFETY: the header's rules.
    status(|| unsafe {
        let name = text(name)?;
        give(
            index,
            verified(image)?
                .channels(side)
                .position(|it| it.name == name)
                .ok_or(HALTERE_NOT_FOUND)?,
        )
    })
}

/// Where `haltere_policy_step` reads the observation of this name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn haltere_image_observation_index(
    image: *const haltere_image,
    name: *const c_char,
    index: *mut usize,
) -> haltere_status {
    // SAFETY: the header's rules.
    unsafe { find(image, Side::Observation, name, index) }
}

/// Where `haltere_policy_step` writes the action of this name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn haltere_image_action_index(
    image: *const haltere_image,
    name: *const c_char,
    index: *mut usize,
) -> haltere_status {
    // SAFETY: the header's rules.
    unsafe { find(image, Side::Action, name, index) }
}

unsafe fn give_scale(
    image: &Image,
    found: Option<IntegerScale>,
    scale: *mut haltere_scale,
) -> Result {
    let absent = if image.has_integer_interface() {
        HALTERE_NOT_FOUND
    } else {
        HALTERE_NO_INTEGER_INTERFACE
    };
    let IntegerScale { step, offset } = found.ok_or(absent)?;
    // SAFETY: the header's rules.
    unsafe { give(scale, haltere_scale { step, offset }) }
}

/// What an observation's `int16_t` means to `haltere_policy_step_integer`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn haltere_image_observation_scale(
    image: *const haltere_image,
    index: usize,
    scale: *mut haltere_scale,
) -> haltere_status {
    // SAFETY: the header's rules.
    status(|| unsafe {
        verified(image).and_then(|it| give_scale(it, it.observation_scale(index), scale))
    })
}

/// What an action's `int32_t` means. A choice is its index.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn haltere_image_action_scale(
    image: *const haltere_image,
    index: usize,
    scale: *mut haltere_scale,
) -> haltere_status {
    // SAFETY: the header's rules.
    status(|| unsafe {
        verified(image).and_then(|it| give_scale(it, it.action_scale(index), scale))
    })
}

/// What a constant of the policy's spec, such as `"kp"`, holds for the named action. If it has none
/// for that, `value` is untouched.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn haltere_image_constant_for(
    image: *const haltere_image,
    name: *const c_char,
    action: *const c_char,
    value: *mut f32,
) -> haltere_status {
    // SAFETY: the header's rules.
    status(|| unsafe {
        give(
            value,
            verified(image)?.constant_for(text(name)?, text(action)?).ok_or(HALTERE_NOT_FOUND)?,
        )
    })
}

/// Points `values` at all `count` numbers of a constant, in the image.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn haltere_image_constant(
    image: *const haltere_image,
    name: *const c_char,
    values: *mut *const f32,
    count: *mut usize,
) -> haltere_status {
    // SAFETY: the header's rules.
    status(|| unsafe {
        let found = verified(image)?.constant(text(name)?).ok_or(HALTERE_NOT_FOUND)?;
        give(count, found.len()).and(give(values, found.as_ptr()))
    })
}
