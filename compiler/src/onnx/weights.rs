//! Brings weights that lie in files of their own into the graph.

use std::io::{Read, Seek, SeekFrom};
use std::path::{Component, Path};

use tract_onnx::pb::{GraphProto, TensorProto, tensor_proto::DataLocation};

use crate::{Error, limits};

/// Reads every external tensor of `graph`, given that `used` bytes of the limit are spent.
pub fn load_external(
    graph: &mut GraphProto,
    folder: Option<&Path>,
    mut used: usize,
) -> Result<(), Error> {
    for tensor in tensors(graph) {
        if tensor.data_location == Some(DataLocation::External as i32) {
            tensor.raw_data = read(tensor, folder, used)?;
            used += tensor.raw_data.len();
            tensor.data_location = None;
            tensor.external_data.clear();
        }
    }
    Ok(())
}

/// Every tensor that a graph holds, in attributes and subgraphs too.
fn tensors(graph: &mut GraphProto) -> Vec<&mut TensorProto> {
    let mut all: Vec<_> = graph.initializer.iter_mut().collect();
    for attribute in graph.node.iter_mut().flat_map(|node| &mut node.attribute) {
        all.extend(&mut attribute.t);
        all.extend(attribute.g.iter_mut().flat_map(tensors));
    }
    all
}

fn read(tensor: &TensorProto, folder: Option<&Path>, used: usize) -> Result<Vec<u8>, Error> {
    let entry = |key: &str| tensor.external_data.iter().find(|e| e.key == key).map(|e| &*e.value);
    let location = entry("location").unwrap_or_default();
    let path = folder.unwrap_or(Path::new("")).join(location);
    let unreadable = |reason: String| Error::ExternalWeights { path: path.clone(), reason };
    let failed = |error: std::io::Error| unreadable(error.to_string());
    let outside = || Error::WeightsOutside(location.into());

    let is_plain = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    if !Path::new(location).components().all(is_plain) {
        return Err(outside());
    }
    let folder = folder.ok_or_else(|| unreadable("the model was not read from a folder".into()))?;
    let real = path.canonicalize().map_err(failed)?;
    if !real.starts_with(Path::new(".").join(folder).canonicalize().map_err(failed)?) {
        return Err(outside());
    }
    let metadata = real.metadata().map_err(failed)?;
    if !metadata.is_file() {
        return Err(unreadable("it is not a file".into()));
    }
    let number = |key: &str| {
        let number = entry(key).map(str::parse::<u64>).transpose();
        number.map_err(|_| Error::Malformed(format!("the {key} of {:?} is no number", tensor.name)))
    };
    let offset = number("offset")?.unwrap_or(0);
    let length = number("length")?.unwrap_or(metadata.len().saturating_sub(offset));
    let end = offset.saturating_add(length);
    if end > metadata.len() {
        return Err(unreadable(format!("it is cut short, at {} of {end} bytes", metadata.len())));
    }
    let length = usize::try_from(length).unwrap_or(usize::MAX);
    limits::BYTES.check(used.saturating_add(length))?;
    let mut bytes = vec![0; length];
    let mut file = std::fs::File::open(real).map_err(failed)?;
    file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(&mut bytes)).map_err(failed)?;
    Ok(bytes)
}
