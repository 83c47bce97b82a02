use newchunk::tensor::ArrayKind;
use newchunk::{CompressOptions, DType, Preset, Tensor, TensorOptions};

use crate::support::{counting, round_trips, slices};

/// Numbers that no codec can predict.
pub fn noise(count: usize) -> Vec<u32> {
    let next = |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
    std::iter::successors(Some(1), next).map(|state| (state >> 32) as u32).skip(1).take(count).collect()
}

#[test]
fn chosen_tiles_cut_every_long_axis_and_keep_short_axes_whole() {
    let tile = |dims: &[u64]| Tensor::zeros(DType::F32, dims).unwrap().tile_shape().to_vec();
    assert_eq!(tile(&[1 << 20, 1 << 20]), [128, 512]);
    assert_eq!(tile(&[1 << 30]), [65_536]);
    assert_eq!(tile(&[4096, 4096, 4096]), [16, 64, 64]);
    assert_eq!(tile(&[2160, 3840, 3])[2], 3);
    assert_eq!(tile(&[0, 768]), [85, 768], "an empty tensor has room for appends");
    assert_eq!(tile(&[]), [0; 0]);
    for dims in
        [vec![2; 60], vec![3; 30], vec![5, 1, 1 << 40], vec![383, 383], vec![59; 4], [vec![999], vec![3; 30]].concat()]
    {
        assert!((16_384..=131_072).contains(&tile(&dims).iter().product::<u64>()), "{dims:?}");
    }
}

#[test]
fn tiles_of_the_fill_value_are_not_stored() {
    let mut tensor = counting(&[4, 4], &[2, 2]);
    assert_eq!(tensor.stored_tiles().unwrap(), 4);
    tensor.write(&slices(":2,:2"), &[0; 4]).unwrap();
    tensor.fill_slice(&slices("2:,1:"), 0).unwrap();
    assert_eq!(tensor.stored_tiles().unwrap(), 2);
    tensor.set(&[2, 0], 0).unwrap();
    assert_eq!(tensor.stored_tiles().unwrap(), 2);
    tensor.set(&[3, 0], 0).unwrap();
    assert_eq!(tensor.stored_tiles().unwrap(), 1);
}

#[test]
fn the_fill_value_is_compared_by_bits() {
    for copy in round_trips(&Tensor::from_slice([64], &[-0.0f64; 64]).unwrap()) {
        assert_eq!(copy.stored_tiles().unwrap(), 1);
        assert!(copy.read::<f64>(&[]).unwrap().iter().all(|zero| zero.to_bits() == 1 << 63));
    }
    let mut masked = Tensor::full([64], f32::NAN).unwrap();
    masked.write(&[], &[f32::NAN; 64]).unwrap();
    assert_eq!(masked.stored_tiles().unwrap(), 0);
    masked.set(&[3], -f32::NAN).unwrap();
    assert_eq!(masked.get::<f32>(&[3]).unwrap().to_bits(), (-f32::NAN).to_bits());
}

#[test]
fn a_delta_is_taken_against_the_previous_row_or_plane() {
    for dims in [&[256u64, 100][..], &[64, 10, 40]] {
        // Each row or plane is noise, but differs only slightly from the one before.
        let (len, lag) = (dims.iter().product::<u64>() as usize, dims[1..].iter().product::<u64>() as usize);
        let mut values = noise(len);
        (lag..len).for_each(|nth| values[nth] = values[nth - lag].wrapping_add(values[nth] % 4));
        for preset in [Preset::Fast, Preset::Small] {
            let options = CompressOptions::new(preset);
            let tensor = Tensor::from_slice(dims, &values).unwrap().compress_with(&options).unwrap();
            assert!(tensor.byte_len().unwrap() < len as u64, "{dims:?} {preset:?}: {:?}", tensor.byte_len());
            assert_eq!(tensor.read::<u32>(&[]).unwrap(), values);
        }
    }
}

#[test]
fn dense_means_plain_and_compressed_means_smaller() {
    let plain = Tensor::from_slice([100, 100], &Vec::from_iter((0..10_000).map(|nth| nth / 100 * 1_000_003))).unwrap();
    assert_eq!(plain.array_options().kind(), ArrayKind::Dense);
    assert!(plain.byte_len().unwrap() >= 40_000);
    assert!(plain.compress().unwrap().byte_len().unwrap() < 30_000);
}

#[test]
fn large_reads_and_copies_are_shared_among_threads() {
    let tensor = counting(&[3, 200, 150], &[3, 16, 16]);
    let expected = |plane: i32, row: i32, column: i32| plane * 30_000 + row * 150 + column + 1;
    let backwards =
        (0..3).rev().flat_map(|p| (0..200).rev().flat_map(move |r| (1..150).map(move |c| expected(p, r, c))));
    let backwards = Vec::from_iter(backwards);
    for threads in [1, 3, 16] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        assert_eq!(pool.install(|| tensor.read::<i32>(&slices("::-1,::-1,1:"))).unwrap(), backwards);
        assert_eq!(
            pool.install(|| counting(&[3, 200, 150], &[3, 16, 16]).to_bytes()).unwrap(),
            tensor.to_bytes().unwrap()
        );
    }
}

#[test]
fn copies_go_block_by_block() {
    // Wide elements make a few thousand of them more than one block.
    let (dtype, width) = (DType::FixedBinary(1 << 14), 1 << 14);
    let raw = Vec::from_iter((1..=2310u16).map(|nth| nth.to_le_bytes().repeat(width / 2))).concat();
    let tensor = Tensor::from_raw(dtype, [3, 11, 70], &raw).unwrap();
    assert!(tensor.reshape([10, 7, 33]).unwrap().to_raw().unwrap() == raw);
    assert!(tensor.retile(&[2, 3, 9]).unwrap().to_raw().unwrap() == raw);
}

#[test]
fn aligned_parts_are_joined_without_encoding_them_again() {
    let options = |compression| TensorOptions::default().with_tile_shape(&[64, 64]).with_compression(compression);
    let values = Vec::from_iter(noise(128 * 100).into_iter().map(u32::leading_zeros));
    let mut part = Tensor::new(DType::U32, [128, 100], &options(CompressOptions::default().with_codec("raw"))).unwrap();
    part.write(&[], &values).unwrap();
    let bytes = |tensor: &Tensor| Vec::from_iter(tensor.chunks().unwrap().map(|chunk| chunk.unwrap().byte_len()));
    assert_ne!(bytes(&part), bytes(&part.compress().unwrap()), "the test cannot tell a tile that was encoded again");

    let mut whole = Tensor::new(DType::U32, [256, 164], &options(CompressOptions::default())).unwrap();
    for _twice in 0..2 {
        whole.assign(&slices("64:192,64:"), &part).unwrap();
    }
    assert_eq!(bytes(&whole), bytes(&part));
    assert_eq!(whole.read::<u32>(&slices("64:192,64:")).unwrap(), values);

    let mut stacked = Tensor::new(DType::U32, [0, 100], &options(CompressOptions::default())).unwrap();
    stacked.append(&part).and_then(|()| stacked.append(&part)).unwrap();
    assert_eq!(bytes(&stacked), bytes(&part).repeat(2));
}

#[test]
fn long_runs_of_a_tile_reach_their_places_in_either_direction() {
    let (plane, values) = (512 * 128, noise(3 * 512 * 128));
    let tensor =
        Tensor::from_slice([3u64, 512, 128], &values).unwrap().retile(&[3, 96, 128]).unwrap().compress().unwrap();
    let rows_of =
        |planes: &[usize]| Vec::from_iter(planes.iter().flat_map(|n| &values[n * plane..][128..plane]).copied());
    assert!(tensor.read::<u32>(&[]).unwrap() == values);
    assert!(tensor.read::<u32>(&slices("::-1,1:")).unwrap() == rows_of(&[2, 1, 0]));
    assert!(tensor.read::<u32>(&slices("::2,1:")).unwrap() == rows_of(&[0, 2]));
}
