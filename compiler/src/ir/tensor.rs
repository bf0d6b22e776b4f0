//! Strided views, so that slicing, transposing and broadcasting cost nothing on the device.

use haltere_backend::program::positions;
pub use tract_onnx::pb::tensor_proto::DataType;

use super::{NodeId, Result, invalid};
use crate::limits;

/// A typed view of the numbers that one node gives.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tensor {
    pub node: NodeId,
    pub offset: usize,
    pub shape: Vec<usize>,
    /// Zero on every axis of one element, so that equal views compare equal.
    pub strides: Vec<isize>,
    /// What ONNX calls the elements. On the device they are all `f32`.
    pub ty: DataType,
}

/// The strides of a row-major tensor.
pub fn row_major(shape: &[usize]) -> Vec<isize> {
    let stride = |axis: usize| shape[axis + 1..].iter().product::<usize>() as isize;
    (0..shape.len()).map(|axis| if shape[axis] == 1 { 0 } else { stride(axis) }).collect()
}

/// The shape that all of `shapes` broadcast to.
pub fn common_shape(shapes: &[&[usize]]) -> Result<Vec<usize>> {
    let mut common = vec![1; shapes.iter().map(|shape| shape.len()).max().unwrap_or(0)];
    for shape in shapes {
        for (joint, &own) in common.iter_mut().rev().zip(shape.iter().rev()) {
            if *joint == 1 {
                *joint = own;
            } else if own != 1 && own != *joint {
                invalid!("shapes {shapes:?} do not broadcast");
            }
        }
    }
    Ok(common)
}

/// Whether ONNX stores fractions in this type.
pub fn is_float(ty: DataType) -> bool {
    matches!(ty, DataType::Float | DataType::Double | DataType::Float16 | DataType::Bfloat16)
}

impl Tensor {
    /// All the numbers of `node`, in row-major order.
    pub fn whole(node: NodeId, shape: &[usize], ty: DataType) -> Self {
        Self { node, offset: 0, shape: shape.to_vec(), strides: row_major(shape), ty }
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn is_float(&self) -> bool {
        is_float(self.ty)
    }

    pub fn is_contiguous(&self) -> bool {
        self.strides == row_major(&self.shape)
    }

    pub fn positions(&self) -> Vec<usize> {
        positions(self.offset, &self.shape, &self.strides)
    }

    /// The same numbers under another type.
    pub fn typed(&self, ty: DataType) -> Self {
        Self { ty, ..self.clone() }
    }

    /// Another view from the same first element, given the length and stride of each axis.
    pub fn strided(&self, axes: impl IntoIterator<Item = (usize, isize)>) -> Self {
        let axes = axes.into_iter().map(|(len, stride)| (len, if len == 1 { 0 } else { stride }));
        let (shape, strides) = axes.unzip();
        Self { shape, strides, ..*self }
    }

    /// The length and stride of each axis.
    pub fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> + ExactSizeIterator {
        self.shape.iter().copied().zip(self.strides.iter().copied())
    }

    /// Axis `i` of the result is axis `order[i]` of this.
    pub fn permute(&self, order: &[usize]) -> Self {
        self.strided(order.iter().map(|&axis| (self.shape[axis], self.strides[axis])))
    }

    pub fn move_axis(&self, from: usize, to: usize) -> Self {
        let mut order: Vec<_> = (0..self.rank()).filter(|&axis| axis != from).collect();
        order.insert(to, from);
        self.permute(&order)
    }

    /// Swaps the last two axes.
    pub fn transpose(&self) -> Self {
        self.move_axis(self.rank() - 1, self.rank() - 2)
    }

    /// `len` elements along `axis`, from `start` and `step` apart.
    pub fn step_by(&self, axis: usize, start: usize, len: usize, step: isize) -> Self {
        let stride = self.strides[axis];
        let mut axes: Vec<_> = self.axes().collect();
        axes[axis] = (len, if len > 1 { stride * step } else { 0 });
        let skip = if len == 0 { 0 } else { start as isize * stride };
        Self { offset: self.offset.wrapping_add_signed(skip), ..self.strided(axes) }
    }

    pub fn narrow(&self, axis: usize, start: usize, len: usize) -> Self {
        self.step_by(axis, start, len, 1)
    }

    /// Consecutive pieces of these `lengths` along `axis`.
    pub fn split(&self, axis: usize, lengths: impl IntoIterator<Item = usize>) -> Vec<Self> {
        let pieces = lengths.into_iter().scan(0, |end, len| {
            *end += len;
            Some(self.narrow(axis, *end - len, len))
        });
        pieces.collect()
    }

    /// One position along `axis`, which is dropped.
    pub fn at(&self, axis: usize, index: usize) -> Self {
        let mut view = self.narrow(axis, index, 1);
        view.shape.remove(axis);
        view.strides.remove(axis);
        view
    }

    pub fn unsqueeze(&self, axis: usize) -> Self {
        let mut view = self.clone();
        view.shape.insert(axis, 1);
        view.strides.insert(axis, 0);
        view
    }

    /// Repeats axes of one element, and adds leading ones, to reach `shape`.
    pub fn expand(&self, shape: &[usize]) -> Result<Self> {
        limits::elements(shape)?;
        if common_shape(&[&self.shape, shape])? != shape {
            invalid!("shape {:?} does not broadcast to {shape:?}", self.shape);
        }
        let added = std::iter::repeat_n(0, shape.len() - self.rank());
        Ok(self.strided(shape.iter().copied().zip(added.chain(self.strides.iter().copied()))))
    }

    /// Cuts to one element each axis that `may_cut` allows and that only repeats itself.
    pub fn distinct(&self, may_cut: impl Fn(usize) -> bool) -> Self {
        self.strided(self.axes().enumerate().map(|(axis, (len, stride))| {
            (if stride == 0 && may_cut(axis) { len.min(1) } else { len }, stride)
        }))
    }

    /// The axes from the widest stride to the narrowest, which is how they lie in memory.
    pub fn memory_order(&self) -> Vec<usize> {
        let mut order: Vec<_> = (0..self.rank()).collect();
        order.sort_by_key(|&axis| std::cmp::Reverse(self.strides[axis].abs()));
        order
    }

    /// The same elements in `shape`, which holds as many, if strides can express that.
    pub fn view_as(&self, shape: &[usize]) -> Option<Self> {
        if self.len() == 0 {
            return Some(Self::whole(self.node, shape, self.ty));
        }
        let mut runs: Vec<(usize, isize)> = Vec::new();
        for (len, stride) in self.axes().filter(|&(len, _)| len > 1) {
            match runs.last_mut() {
                Some(run) if run.1 == stride * len as isize => *run = (run.0 * len, stride),
                _ => runs.push((len, stride)),
            }
        }
        let mut axes = vec![(1, 0); shape.len()];
        for (axis, &len) in shape.iter().enumerate().rev().filter(|&(_, &len)| len > 1) {
            let (run, stride) = runs.pop().filter(|(run, _)| run % len == 0)?;
            axes[axis] = (len, stride);
            if run > len {
                runs.push((run / len, stride * len as isize));
            }
        }
        Some(self.strided(axes))
    }
}

/// The permutation that undoes `order`.
pub fn inverse(order: &[usize]) -> Vec<usize> {
    let mut inverse: Vec<_> = (0..order.len()).collect();
    inverse.sort_by_key(|&place| order[place]);
    inverse
}
