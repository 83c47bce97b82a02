//! Random slices and writes, compared with `ndarray`.

use ndarray::{ArrayD, Axis, IxDyn};
use newchunk::{CompressOptions, DType, Preset, Slice, Tensor, TensorOptions, Value};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::support::{reopened, store_of};

/// A selection on one axis, before it is fitted to an extent.
#[derive(Debug, Clone, Copy)]
struct Pick {
    ends: (usize, usize),
    step: isize,
    is_index: bool,
    counts_from_end: bool,
}

impl Pick {
    /// The same positions for a tensor and for `ndarray`, whose negative steps start from the end of a forward range.
    fn fit(self, extent: usize) -> (Slice, ndarray::SliceInfoElem) {
        let position = |at: usize| at as i64 - if self.counts_from_end && at < extent { extent as i64 } else { 0 };
        if self.is_index && extent > 0 {
            return (Slice::index(position(self.ends.0 % extent)), (self.ends.0 % extent).into());
        }
        // Short ranges are common enough without help; this favours long ones.
        let (start, end) = (self.ends.0 % (extent / 2 + 1), extent - self.ends.1 % (extent / 2 + 1));
        let slice = match self.step {
            1.. => Slice::range(Some(position(start)), Some(position(end)), self.step as i64),
            _ if start == end => Slice::range(Some(0), Some(0), -1),
            _ => Slice::range(Some(position(end - 1)), start.checked_sub(1).map(position), self.step as i64),
        };
        (slice, ndarray::Slice::new(start as isize, Some(end as isize), self.step).into())
    }
}

#[derive(Debug, Clone, Copy)]
enum Action {
    Write,
    Assign,
    Fill,
    Clear,
    Set,
    Append,
}

#[derive(Debug, Clone)]
struct Step {
    action: Action,
    written: Vec<Pick>,
    read: Vec<Pick>,
    /// One in this many of the written values differs from the fill value.
    rarity: usize,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let step = prop::sample::select(&[1, 1, 1, 1, -1, -1, 2, -2, 3, -7, 19][..]);
    let pick = ((0..99usize, 0..99usize), step, prop::bool::weighted(0.2), any::<bool>());
    let pick = pick.prop_map(|(ends, step, is_index, counts_from_end)| Pick { ends, step, is_index, counts_from_end });
    use Action::*;
    let action = prop::sample::select(&[Write, Write, Assign, Assign, Fill, Clear, Set, Append][..]);
    let step = (action, vec(pick.clone(), 0..=4), vec(pick, 0..=4), prop::sample::select(&[1, 1, 3, 41][..]));
    vec(step.prop_map(|(action, written, read, rarity)| Step { action, written, read, rarity }), 1..8)
}

/// Extents, each with that of a tile.
fn grids() -> impl Strategy<Value = Vec<(usize, u64)>> {
    prop_oneof![vec((0..7usize, 1..6u64), 0..=4), vec((1..50usize, 7..40u64), 2), vec((1..3000usize, 500..2500u64), 1)]
}

/// The model holds small numbers, each of which stands for an element of the tensor's type.
fn element(dtype: &DType, number: u16) -> Value {
    match dtype {
        DType::Utf8 => {
            "ab".repeat(usize::from(number % 3)).chars().chain(number.to_string().chars()).collect::<String>().into()
        }
        DType::U8 => Value::U8(number as u8),
        DType::FixedBinary(_) => vec![number as u8, 7, (number >> 8) as u8].into(),
        DType::Complex128 => newchunk::Complex::new(f64::from(number), -f64::from(number)).into(),
        _ => Value::U16(number).cast(dtype).unwrap(),
    }
}

fn elements<'a>(dtype: &DType, numbers: impl IntoIterator<Item = &'a u16>) -> Vec<Value> {
    numbers.into_iter().map(|&number| element(dtype, number)).collect()
}

fn fit(picks: &[Pick], dims: &[usize]) -> (Vec<Slice>, Vec<ndarray::SliceInfoElem>) {
    let (slices, mut info): (Vec<_>, Vec<_>) = picks.iter().zip(dims).map(|(pick, &extent)| pick.fit(extent)).unzip();
    info.resize(dims.len(), (..).into());
    (slices, info)
}

const FILL: u16 = 5;

fn apply(step: &Step, salt: usize, options: &TensorOptions, tensor: &mut Tensor, model: &mut ArrayD<u16>) {
    let dtype = tensor.dtype().clone();
    let (slices, info) = fit(&step.written, model.shape());
    let numbers = |dims: &[usize]| {
        let number = |nth: usize| if nth.is_multiple_of(step.rarity) { (nth * 7 + salt * 1000) as u16 } else { FILL };
        ArrayD::from_shape_vec(dims, (0..dims.iter().product()).map(number).collect()).unwrap()
    };
    let tensor_of = |numbers: &ArrayD<u16>| {
        let options =
            if numbers.ndim() == model.ndim() && salt.is_multiple_of(2) { options } else { &TensorOptions::default() };
        let mut other = Tensor::new(dtype.clone(), numbers.shape(), options).unwrap();
        other.write_values(&[], &elements(&dtype, numbers)).unwrap();
        other
    };
    match step.action {
        Action::Write | Action::Assign => {
            let numbers = numbers(model.slice(&info[..]).shape());
            match step.action {
                Action::Write => tensor.write_values(&slices, &elements(&dtype, &numbers)).unwrap(),
                _ => tensor.assign(&slices, &tensor_of(&numbers)).unwrap(),
            }
            model.slice_mut(&info[..]).assign(&numbers);
        }
        Action::Fill | Action::Clear => {
            let number = if matches!(step.action, Action::Clear) { FILL } else { salt as u16 };
            tensor.fill_slice(&slices, element(&dtype, number)).unwrap();
            model.slice_mut(&info[..]).fill(number);
        }
        Action::Set if !model.is_empty() => {
            let index = Vec::from_iter(model.shape().iter().map(|extent| (salt * 31 + step.rarity) % extent));
            let (number, at) = (FILL + salt as u16 % 2, Vec::from_iter(index.iter().map(|&at| at as u64)));
            tensor.set(&at, element(&dtype, number)).unwrap();
            model[IxDyn(&index)] = number;
            assert_eq!(tensor.value(&at).unwrap(), element(&dtype, number));
        }
        Action::Append if model.ndim() > 0 => {
            let numbers = numbers(&[&[salt + step.written.len()], &model.shape()[1..]].concat());
            tensor.append(&tensor_of(&numbers)).unwrap();
            model.append(Axis(0), numbers.view()).unwrap();
        }
        Action::Set | Action::Append => {}
    }
}

fn check(picks: &[Pick], tensor: &Tensor, model: &ArrayD<u16>) {
    let (slices, info) = fit(picks, model.shape());
    let view = model.slice(&info[..]);
    let (dims, expected) = (Vec::from_iter(view.shape().iter().map(|&n| n as u64)), elements(tensor.dtype(), &view));
    assert_eq!(tensor.sliced_dims(&slices).unwrap(), dims);
    assert_eq!(tensor.read_values(&slices).unwrap(), expected);
    let sliced = tensor.slice(&slices).unwrap();
    assert_eq!((sliced.dims(), &sliced.read_values(&[]).unwrap()), (&dims[..], &expected));
    let reversed = Vec::from_iter(dims.iter().rev().copied());
    assert_eq!(sliced.reshape(reversed).unwrap().read_values(&[]).unwrap(), expected);
}

fn dtypes() -> impl Strategy<Value = DType> {
    prop::sample::select(vec![
        DType::U8,
        DType::U16,
        DType::F32,
        DType::I64,
        DType::Complex128,
        DType::FixedBinary(3),
        DType::Utf8,
    ])
}

fn start(dtype: DType, grid: &[(usize, u64)], preset: Option<Preset>) -> (TensorOptions, Tensor, ArrayD<u16>) {
    let (dims, tile): (Vec<usize>, Vec<u64>) = grid.iter().copied().unzip();
    let mut options = TensorOptions::default().with_tile_shape(&tile).with_fill(element(&dtype, FILL));
    if let Some(preset) = preset {
        options = options.with_compression(CompressOptions::new(preset));
    }
    let tensor = Tensor::new(dtype, &dims[..], &options).unwrap();
    (options, tensor, ArrayD::from_elem(dims, FILL))
}

fn config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() }
}

proptest! {
    #![proptest_config(config(400))]

    #[test]
    fn slices_and_writes_match_ndarray(
        dtype in dtypes(),
        grid in grids(),
        preset in prop::sample::select(&[None, Some(Preset::Fast), Some(Preset::Fast), Some(Preset::Small)][..]),
        steps in steps(),
    ) {
        let (options, mut tensor, mut model) = start(dtype, &grid, preset);
        for (salt, step) in steps.iter().enumerate() {
            apply(step, salt, &options, &mut tensor, &mut model);
            check(&step.read, &tensor, &model);
        }
        check(&[], &Tensor::from_bytes(&tensor.to_bytes().unwrap()).unwrap(), &model);
        let tiles = tensor.stored_tiles().unwrap();
        prop_assert_eq!(tiles, tensor.compress().unwrap().stored_tiles().unwrap(), "a tile of fill was stored");
    }
}

proptest! {
    #![proptest_config(config(60))]

    #[test]
    fn commits_and_compaction_match_ndarray(dtype in dtypes(), grid in grids(), steps in steps()) {
        let (options, tensor, mut model) = start(dtype, &grid, Some(Preset::Fast));
        let (_folder, store) = store_of(&[("t", &tensor)]);
        for (salt, step) in steps.iter().enumerate() {
            let mut tx = store.begin().unwrap();
            tx.update_tensor("t", |tensor| {
                apply(step, salt, &options, tensor, &mut model);
                Ok(())
            })
            .unwrap();
            check(&step.read, &tx.tensor("t").unwrap(), &model);
            tx.commit().unwrap();
        }
        check(&[], &reopened(&store, "t"), &model);
        store.compact().unwrap();
        store.verify().unwrap();
        check(&[], &reopened(&store, "t"), &model);
    }
}
