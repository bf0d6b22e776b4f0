//! Converts between ONNX's stored tensors and plain numbers.

use tract_onnx::data_resolver::FopenDataResolver;
use tract_onnx::pb::TensorProto;
use tract_onnx::prelude::DatumType;

use crate::ir::{DataType, Ir, Problem, Result, Tensor, invalid, is_float, unsupported};
use crate::limits;

/// Whether the compiler can hold elements of this type.
pub fn is_number(ty: DataType) -> bool {
    is_float(ty) || integer_range(ty).is_some()
}

/// The least and greatest value of an integer or boolean type.
pub fn integer_range(ty: DataType) -> Option<(f64, f64)> {
    let signed = |bits: i32| (-2f64.powi(bits - 1), 2f64.powi(bits - 1) - 1.0);
    let unsigned = |bits: i32| (0.0, 2f64.powi(bits) - 1.0);
    Some(match ty {
        DataType::Bool => unsigned(1),
        DataType::Uint4 => unsigned(4),
        DataType::Uint8 => unsigned(8),
        DataType::Uint16 => unsigned(16),
        DataType::Uint32 => unsigned(32),
        DataType::Uint64 => unsigned(64),
        DataType::Int4 => signed(4),
        DataType::Int8 => signed(8),
        DataType::Int16 => signed(16),
        DataType::Int32 => signed(32),
        DataType::Int64 => signed(64),
        _ => return None,
    })
}

/// The type that ONNX numbers `code`.
pub fn number_type(code: i64) -> Result<DataType> {
    match i32::try_from(code).ok().and_then(|code| DataType::try_from(code).ok()) {
        Some(ty) if is_number(ty) => Ok(ty),
        Some(ty) => unsupported!("elements of type {} are not supported", ty.as_str_name()),
        None => unsupported!("elements of type {code} are not supported"),
    }
}

/// Adds a stored tensor to `ir` as a constant.
pub fn decode(ir: &Ir, stored: &TensorProto) -> Result<Tensor> {
    let (values, shape, ty) = values(stored)?;
    ir.constant(values, &shape, ty)
}

/// The elements, shape and type of a stored tensor.
pub fn values(stored: &TensorProto) -> Result<(Vec<f64>, Vec<usize>, DataType)> {
    let ty = number_type(stored.data_type.into())?;
    let Ok(shape) = stored.dims.iter().map(|&n| n.try_into()).collect() else {
        invalid!("it has shape {:?}", stored.dims)
    };
    let shape: Vec<usize> = shape;
    limits::AXES.check(shape.len())?;
    let len = limits::elements(&shape)?;
    let values = match ty {
        _ if len == 0 => Vec::new(),
        DataType::Int4 | DataType::Uint4 => nibbles(stored, ty == DataType::Int4, len),
        DataType::Bool if !stored.raw_data.is_empty() => {
            stored.raw_data.iter().map(|&byte| f64::from(byte != 0)).collect()
        }
        DataType::Uint32 | DataType::Uint64 if stored.raw_data.is_empty() => {
            stored.uint64_data.iter().map(|&value| value as f64).collect()
        }
        _ => {
            let size = DatumType::try_from(ty).map_or(0, |ty| ty.size_of());
            if !stored.raw_data.is_empty() && stored.raw_data.len() != len * size {
                invalid!("{} bytes do not make shape {shape:?}", stored.raw_data.len());
            }
            tract_onnx::tensor::load_tensor(&FopenDataResolver, stored, None)
                .and_then(|tensor| widen(&tensor))
                .map_err(|_| Problem::Invalid(format!("its data does not make shape {shape:?}")))?
        }
    };
    Ok((values, shape, ty))
}

/// The elements of one of tract's tensors.
pub fn widen(tensor: &tract_onnx::prelude::Tensor) -> tract_onnx::prelude::TractResult<Vec<f64>> {
    Ok(tensor.cast_to::<f64>()?.try_as_plain_ram()?.as_slice::<f64>()?.to_vec())
}

fn nibbles(stored: &TensorProto, signed: bool, len: usize) -> Vec<f64> {
    let bytes = stored.raw_data.iter().copied().chain(stored.int32_data.iter().map(|&b| b as u8));
    let value = |high: u8| if signed { f64::from(high as i8 >> 4) } else { f64::from(high >> 4) };
    bytes.flat_map(|byte| [value(byte << 4), value(byte)]).take(len).collect()
}

/// Stores numbers in `ty`, or in `f32` if that is a type of fractions.
pub fn encode(name: &str, values: &[f64], shape: &[usize], ty: DataType) -> TensorProto {
    let dims = shape.iter().map(|&len| len as i64).collect();
    let mut stored = TensorProto { name: name.into(), dims, ..Default::default() };
    let ty = match ty {
        DataType::Int4 => DataType::Int8,
        DataType::Uint4 => DataType::Uint8,
        DataType::Uint32 | DataType::Uint64 => DataType::Int64,
        _ if is_float(ty) => DataType::Float,
        _ => ty,
    };
    stored.data_type = ty as i32;
    match ty {
        DataType::Float => stored.float_data = values.iter().map(|&value| value as f32).collect(),
        DataType::Int64 => stored.int64_data = values.iter().map(|&value| value as i64).collect(),
        _ => stored.int32_data = values.iter().map(|&value| value as i32).collect(),
    }
    stored
}
