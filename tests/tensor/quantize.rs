use newchunk::tensor::{Quantization, Space};
use newchunk::{DType, Tensor};

use crate::support::{assert_refused, round_trips};
use crate::tiles::noise;

#[test]
fn no_element_moves_by_more_than_the_bound() {
    for (low, high) in [(-1.0, 1.0), (3.0, 900.0), (-1e-9, -1e-12), (-0.3, 77.0), (f64::MIN / 2.0, f64::MAX / 2.0)] {
        let between = noise(500).into_iter().map(|number| low + (high - low) * (f64::from(number) / 2f64.powi(32)));
        let reals = Vec::from_iter([0.0, low, high].into_iter().chain(between));
        let tensor = Tensor::from_slice([reals.len()], &reals).unwrap().retile(&[100]).unwrap();
        for dtype in [DType::I8, DType::U8, DType::I16, DType::U16, DType::I32, DType::U32] {
            let levels = 2f64.powi(8 * dtype.width().unwrap() as i32);
            let quantized = tensor.quantize(dtype).unwrap();
            let bound = quantized.quantization().unwrap().max_error();
            assert!(bound < (high.max(0.0) - low.min(0.0)) / levels * 0.51);
            let restored = quantized.dequantize(DType::F64).unwrap().read::<f64>(&[]).unwrap();
            assert_eq!(restored[0].to_bits(), 0);
            for (real, restored) in reals.iter().zip(restored) {
                assert!((real - restored).abs() <= bound + real.abs() * f64::EPSILON, "{real} became {restored}");
            }
        }
    }
}

#[test]
fn a_given_scale_and_zero_point_survive() {
    let quantization = Quantization::new(0.5, 10).unwrap();
    let quantized =
        Tensor::from_nested([-5.0f32, 0.0, 0.2, 0.3, 122.5]).unwrap().quantize_with(DType::U8, quantization);
    for copy in round_trips(&quantized.unwrap()) {
        assert_eq!(copy.read::<u8>(&[]).unwrap(), [0, 10, 10, 11, 255]);
        assert_eq!((copy.quantization(), copy.array_options().space()), (Some(quantization), Space::Quantized));
        let restored = copy.dequantize(DType::F32).unwrap();
        assert_eq!(restored, Tensor::from_nested([-5.0f32, 0.0, 0.0, 0.5, 122.5]).unwrap());
        assert_eq!(restored.array_options().space(), Space::Continuous);
    }
}

#[test]
fn what_cannot_keep_the_bound_is_refused() {
    let of = |real: f32| Tensor::from_nested([1.0, real]).unwrap();
    let halves = Quantization::new(0.5, 10).unwrap();
    assert_refused(of(f32::NAN).quantize(DType::I8), "NaN cannot be quantized");
    assert_refused(of(f32::INFINITY).quantize_with(DType::I8, halves), "inf cannot be quantized");
    assert_refused(of(123.0).quantize_with(DType::U8, halves), "123 is out of the range of u8");
    assert_refused(of(2.0).quantize_with(DType::U8, Quantization::new(1.0, -1).unwrap()), "-1 cannot be stored as u8");
    assert_refused(of(2.0).quantize(DType::I64), "8 to 32 bits");
    assert_refused(of(2.0).dequantize(DType::F32), "not quantized");
    assert_refused(Tensor::scalar(1).unwrap().quantize(DType::I8), "a tensor of floats");
    assert_refused(Quantization::new(0.0, 0), "positive and finite");
    let (mut one, other) = (of(2.0).quantize(DType::I8).unwrap(), of(9.0).quantize(DType::I8).unwrap());
    assert_refused(one.append(&other), "not quantized alike");
}
