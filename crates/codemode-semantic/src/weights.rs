//! A model's learned numbers, by name.

use half::{bf16, f16};
use ndarray::{Array, IntoDimension};
use safetensors::{Dtype, SafeTensors};

use crate::problem::Cause;

pub(crate) struct Weights<'a>(SafeTensors<'a>);

impl<'a> Weights<'a> {
    pub(crate) fn read(file: &'a [u8]) -> Result<Self, Cause> {
        Ok(Self(SafeTensors::deserialize(file)?))
    }

    pub(crate) fn get<Shape: IntoDimension>(
        &self,
        name: &str,
        shape: Shape,
    ) -> Result<Array<f32, Shape::Dim>, Cause> {
        // A model that was saved with a head for some task has its encoder under this prefix.
        let tensor = (self.0.tensor(name)).or_else(|_| self.0.tensor(&format!("bert.{name}")))?;
        let bytes = tensor.data();
        let numbers = match tensor.dtype() {
            Dtype::F32 => numbers(bytes, f32::from_le_bytes),
            Dtype::F16 => numbers(bytes, |it| f16::from_le_bytes(it).into()),
            Dtype::BF16 => numbers(bytes, |it| bf16::from_le_bytes(it).into()),
            other => return Err(format!("{name} has numbers of the type {other:?}").into()),
        };
        Array::from_shape_vec(shape, numbers)
            .map_err(|_| format!("{name} has not the size that config.json gives").into())
    }
}

fn numbers<const WIDTH: usize>(bytes: &[u8], read: impl Fn([u8; WIDTH]) -> f32) -> Vec<f32> {
    bytes.as_chunks().0.iter().copied().map(read).collect()
}
