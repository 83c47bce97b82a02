use std::fs;

use newchunk::tensor::ArrayKind;
use newchunk::{CompactOptions, DType, Error, Preset, Store, StoreOptions, Tensor};

use crate::support::{assert_refused, counting, reopened, slices, store_of};
use crate::tiles::noise;

fn file_len(store: &Store) -> u64 {
    store.path().metadata().unwrap().len()
}

fn update(store: &Store, name: &str, edit: impl FnOnce(&mut Tensor) -> newchunk::Result<()>) {
    let mut tx = store.begin().unwrap();
    tx.update_tensor(name, edit).unwrap();
    tx.commit().unwrap();
}

#[test]
fn huge_zeros_take_under_4_kib_and_a_set_stores_one_tile() {
    let (_folder, store) = store_of(&[("z", &Tensor::zeros(DType::F64, [100_000, 100_000]).unwrap())]);
    assert!(file_len(&store) < 4096, "{}", file_len(&store));
    update(&store, "z", |zeros| zeros.set(&[99_999, 50_000], 2.5));
    let tensor = reopened(&store, "z");
    assert_eq!(tensor.stored_tiles().unwrap(), 1);
    assert_eq!(tensor.read::<f64>(&slices("-1,49999:50002")).unwrap(), [0.0, 2.5, 0.0]);
    assert!(file_len(&store) < 4096, "{}", file_len(&store));
    update(&store, "z", |zeros| zeros.set(&[99_999, 50_000], 0.0));
    assert_eq!(reopened(&store, "z").stored_tiles().unwrap(), 0);
}

#[test]
fn an_update_writes_only_the_tiles_that_changed() {
    let tensor = Tensor::from_slice([128, 128], &noise(128 * 128)).unwrap().retile(&[32, 32]).unwrap();
    let (_folder, store) = store_of(&[("t", &tensor)]);
    let before = file_len(&store);
    update(&store, "t", |tensor| tensor.set(&[40, 40], 7));
    assert!((4096..2 * 4096).contains(&(file_len(&store) - before)));
}

#[test]
fn tensors_are_added_replaced_and_removed_by_name() {
    let (_folder, store) =
        store_of(&[("b", &counting(&[6], &[2])), ("a", &counting(&[2], &[2])), ("", &counting(&[], &[]))]);
    let old = store.snapshot();
    let mut tx = store.begin().unwrap();
    tx.put_tensor("b", &Tensor::from_nested(["new"]).unwrap()).unwrap();
    tx.put_tensor("copy", &old.tensor("b").unwrap()).unwrap();
    tx.remove_tensor("a").unwrap();
    tx.update_tensor("copy", |tensor| tensor.reshape([2, 3]).map(|reshaped| *tensor = reshaped)).unwrap();
    assert_refused(tx.remove_tensor("a"), "no tensor named \"a\"");
    assert_refused(tx.tensor("c"), "no tensor named \"c\"; the store has \"b\", \"\", \"copy\"");
    assert_eq!(Vec::from_iter(tx.commit().unwrap().tensor_names()), ["b", "", "copy"]);

    assert_eq!(reopened(&store, "b"), Tensor::from_nested(["new"]).unwrap());
    assert_eq!(reopened(&store, "b").array_options().kind(), ArrayKind::Compressed);
    assert_eq!(reopened(&store, "copy"), counting(&[2, 3], &[1, 1]));
    store.compact().unwrap();
    assert_eq!(old.tensor("b").unwrap(), counting(&[6], &[2]));
}

#[test]
fn a_failed_edit_and_a_dropped_transaction_change_nothing() {
    let original = counting(&[6], &[2]);
    let (_folder, store) = store_of(&[("t", &original)]);
    let mut tx = store.begin().unwrap();
    let failed = tx.update_tensor("t", |tensor| tensor.set(&[0], 9).and_then(|()| tensor.set(&[6], 9)));
    assert!(matches!(failed, Err(Error::OutOfRange { .. })));
    assert_eq!(tx.tensor("t").unwrap(), original);
    tx.update_tensor("t", |tensor| tensor.append(&original)).unwrap();
    assert_eq!(tx.tensor("t").unwrap().dims(), [12]);
    drop(tx);
    assert_eq!(reopened(&store, "t"), original);
}

#[test]
fn two_handles_keep_each_others_writes_to_one_tile() {
    let (_folder, first) = store_of(&[("t", &counting(&[4], &[4]))]);
    let second = Store::open(first.path()).unwrap();
    update(&first, "t", |tensor| tensor.set(&[0], 10));
    update(&second, "t", |tensor| tensor.set(&[1], 20));
    assert_eq!(reopened(&first, "t").read::<i32>(&[]).unwrap(), [10, 20, 3, 4]);
}

#[test]
fn compaction_frees_old_tiles_and_can_change_the_preset() {
    let skewed = Vec::from_iter(noise(40_000).into_iter().map(u32::leading_zeros));
    let (_folder, store) = store_of(&[("t", &Tensor::from_slice([200, 200], &skewed).unwrap())]);
    update(&store, "t", |tensor| tensor.set(&[0, 0], skewed[0]));
    let edited = file_len(&store);
    store.compact().unwrap();
    let compacted = file_len(&store);
    store.compact_with(&CompactOptions::new().preset(Preset::Small)).unwrap();
    assert!(file_len(&store) < compacted && compacted < edited, "{} {compacted} {edited}", file_len(&store));
    assert_eq!(reopened(&store, "t").read::<u32>(&[]).unwrap(), skewed);
}

#[test]
fn a_damaged_tile_is_named_and_spoils_only_the_slices_that_touch_it() {
    let values = noise(64 * 64);
    let (_folder, store) =
        store_of(&[("grid", &Tensor::from_slice([64, 64], &values).unwrap().retile(&[32, 32]).unwrap())]);
    let mut bytes = fs::read(store.path()).unwrap();
    // Noise is stored as it is, so the last element can be found in the file.
    let last = bytes.windows(4).position(|window| window == values[64 * 64 - 1].to_le_bytes()).unwrap();
    bytes[last] ^= 1;
    let path = store.path().with_file_name("damaged.nck");
    fs::write(&path, bytes).unwrap();

    for mapped in [true, false] {
        let damaged = StoreOptions::new().mapped(mapped).open(&path).unwrap();
        let mut tensor = damaged.snapshot().tensor("grid").unwrap();
        assert_eq!(tensor.read::<u32>(&slices("5")).unwrap(), values[5 * 64..6 * 64]);
        assert_eq!(
            tensor.read::<u32>(&slices(":,5")).unwrap(),
            Vec::from_iter(values[5..].iter().copied().step_by(64))
        );
        for error in
            [tensor.read::<u32>(&[]).unwrap_err(), tensor.set(&[40, 40], 1).unwrap_err(), damaged.verify().unwrap_err()]
        {
            assert!(matches!(error, Error::Corrupt { .. }), "{error}");
            assert_eq!((error.place().file(), error.place().tensor()), (Some(&*path), Some("grid")));
        }
    }
}
