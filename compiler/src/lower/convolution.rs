//! Convolution and pooling, over one or two axes.

use haltere_backend::program::Window;
use haltere_runtime::operator::ReduceOp;

use super::Lowering::One;
use super::call::{size, sizes};
use super::{Call, Family};
use crate::ir::{Ir, Result, Tensor, invalid, unsupported};
use crate::limits;

pub(super) const OPERATORS: Family = &[
    ("AveragePool", One(average_pool)),
    ("Conv", One(conv)),
    ("GlobalAveragePool", One(|c| c.ir.mean(c.x()?, &spatial_axes(c.x()?)))),
    ("GlobalMaxPool", One(|c| c.ir.reduce(ReduceOp::Max, c.x()?, &spatial_axes(c.x()?)))),
    ("MaxPool", One(max_pool)),
];

fn spatial_axes(x: &Tensor) -> Vec<usize> {
    (2..x.rank()).collect()
}

fn reach(window: &Window) -> usize {
    (window.kernel - 1) * window.dilation + 1
}

/// The window along each spatial axis of `x`, and the padding that is stated after that axis.
fn windows(c: &Call, x: &Tensor, kernel: &[usize]) -> Result<Vec<(Window, usize)>> {
    let axes = x.rank() - 2;
    let list = |name, default, len| {
        let list =
            c.ints(name).filter(|list| !list.is_empty()).map_or(Ok(vec![default; len]), sizes)?;
        if list.len() != len || list.iter().any(|&value| value < default) {
            invalid!("{name} cannot be {list:?}");
        }
        Ok(list)
    };
    let (strides, dilations) = (list("strides", 1, axes)?, list("dilations", 1, axes)?);
    let pads = list("pads", 0, 2 * axes)?;
    if kernel.len() != axes || kernel.contains(&0) {
        invalid!("a kernel of {kernel:?} does not fit shape {:?}", x.shape);
    }
    let window = |axis: usize| {
        let (input, stride) = (x.shape[axis + 2], strides[axis]);
        let (kernel, dilation) = (kernel[axis], dilations[axis]);
        let mut window = Window { input, output: 0, kernel, stride, dilation, pad_before: 0 };
        let same = ((input.div_ceil(stride) - 1) * stride + reach(&window)).saturating_sub(input);
        let (before, after) = match c.text("auto_pad", "NOTSET") {
            "NOTSET" | "" => (pads[axis], pads[axis + axes]),
            "VALID" => (0, 0),
            "SAME_UPPER" => (same / 2, same - same / 2),
            "SAME_LOWER" => (same - same / 2, same / 2),
            other => invalid!("auto_pad cannot be {other:?}"),
        };
        let Some(room) =
            limits::ELEMENTS.check(before + input + after)?.checked_sub(reach(&window))
        else {
            invalid!("the kernel is larger than the input");
        };
        window.pad_before = before;
        window.output = room / stride + 1;
        // Rounding up adds a window only if it starts before the padding at the end.
        if c.flag("ceil_mode") && room % stride != 0 && window.output * stride < before + input {
            window.output += 1;
        }
        Ok((window, after))
    };
    (0..axes).map(window).collect()
}

fn conv(c: &Call) -> Result<Tensor> {
    let result = convolve(c, c.ranked(0, 3..)?, c.ranked(1, 3..)?)?;
    let Some(bias) = c.optional(2) else { return Ok(result) };
    let mut shape = vec![1; result.rank() - 1];
    shape[0] = bias.len();
    c.ir.add(&result, c.ir.reshape(bias, &shape)?.expand(&result.shape)?)
}

/// Convolves as the node's attributes say.
pub(super) fn convolve(c: &Call, x: &Tensor, kernel: &Tensor) -> Result<Tensor> {
    let ir = c.ir;
    if x.rank() > 4 || !ir.is_constant(kernel) {
        unsupported!(
            "only convolutions over one or two axes, with constant weights, are supported"
        );
    }
    let windows = windows(c, x, &kernel.shape[2..])?;
    let (groups, outputs, channels) = (size(c.int("group", 1))?, kernel.shape[0], kernel.shape[1]);
    if channels * groups != x.shape[1] || outputs % groups != 0 {
        invalid!("weights {:?} in {groups} groups do not fit shape {:?}", kernel.shape, x.shape);
    }
    let point = Window { input: 1, output: 1, kernel: 1, stride: 1, dilation: 1, pad_before: 0 };
    let (image, kernel, windows) = match windows[..] {
        [(height, _), (width, _)] => (x.clone(), kernel.clone(), [height, width]),
        _ => (x.unsqueeze(2), kernel.unsqueeze(2), [point, windows[0].0]),
    };
    let result = ir.for_batch(&[&image], |item| {
        let group = |group: usize| {
            let kernel = kernel.narrow(0, group * outputs / groups, outputs / groups);
            ir.conv(&image.at(0, item).narrow(0, group * channels, channels), &kernel, windows)
        };
        ir.concat(&(0..groups).map(group).collect::<Result<Vec<_>>>()?, 0)
    })?;
    Ok(if x.rank() == 3 { result.at(2, 0) } else { result })
}

fn pooling_windows(c: &Call) -> Result<Vec<(Window, usize)>> {
    windows(c, c.ranked(0, 3..=5)?, &sizes(c.ints("kernel_shape").unwrap_or_default())?)
}

/// Folds the windows along one axis, where everything outside `x` reads as `fill`.
fn pool(
    ir: &Ir,
    x: &Tensor,
    axis: usize,
    window: &Window,
    op: ReduceOp,
    fill: f64,
) -> Result<Tensor> {
    let needed = (window.output - 1) * window.stride + reach(window);
    let after = needed.saturating_sub(window.pad_before + x.shape[axis]);
    let padded = ir.pad(x, axis, [window.pad_before, after], &ir.full(fill, &[], x.ty)?)?;
    let taps = (window.kernel, padded.strides[axis] * window.dilation as isize);
    let starts = padded.step_by(axis, 0, window.output, window.stride as isize);
    let spread = starts.strided(starts.axes().chain([taps]));
    limits::elements(&spread.shape)?;
    Ok(ir.reduce(op, &spread, &[x.rank()])?.at(x.rank(), 0))
}

fn max_pool(c: &Call) -> Result<Tensor> {
    pooling_windows(c)?.iter().zip(2..).try_fold(c.x()?.clone(), |x, ((window, _), axis)| {
        pool(c.ir, &x, axis, window, ReduceOp::Max, f64::NEG_INFINITY)
    })
}

fn average_pool(c: &Call) -> Result<Tensor> {
    let ir = c.ir;
    pooling_windows(c)?.iter().zip(2..).try_fold(c.x()?.clone(), |x, (&(window, after), axis)| {
        // Pooling ones tells how many elements each window counts.
        let (len, counted) = match c.flag("count_include_pad") {
            true => (window.pad_before + window.input + after, Window { pad_before: 0, ..window }),
            false => (window.input, window),
        };
        let shape: Vec<_> = (0..x.rank()).map(|own| if own == axis { len } else { 1 }).collect();
        let counts = pool(ir, &ir.full(1.0, &shape, x.ty)?, axis, &counted, ReduceOp::Sum, 0.0)?;
        ir.div(pool(ir, &x, axis, &window, ReduceOp::Sum, 0.0)?, counts)
    })
}
