//! Random nested tables through Arrow, the store and back.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use newchunk::interop::arrow::{column_from_arrays, frame_from_batches, write_batches};
use newchunk::{CompressOptions, Store, col};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::generate::{Generator, any_type};
use crate::support::{Folder, arrow, export, numbers, read, read_file, reader, rows, table};

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(60), failure_persistence: None, ..ProptestConfig::default() }
}

fn schema_of(types: Vec<DataType>) -> SchemaRef {
    let fields =
        types.into_iter().enumerate().map(|(index, data_type)| Field::new(format!("c{index}"), data_type, true));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

/// The batch with a first column `id` that counts from `first`.
fn numbered(batch: RecordBatch, first: i64) -> RecordBatch {
    let ids = table([("id", numbers(first..first + batch.num_rows() as i64))]);
    let schema = Schema::new([&ids.schema().fields()[..], batch.schema().fields()].concat());
    RecordBatch::try_new(schema.into(), [ids.columns(), batch.columns()].concat()).unwrap()
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn tables_come_back_with_their_types_and_bits(
        types in prop::collection::vec(any_type(), 1..4),
        lengths in prop::collection::vec(prop_oneof![0..4usize, 60..70usize], 1..4),
        seed in any::<u64>(),
    ) {
        let (folder, schema, mut random) = (Folder::new(), schema_of(types), Generator::new(seed));
        let batches: Vec<_> = lengths.iter().map(|len| random.batch(&schema, *len)).collect();
        let expected = rows(&batches);

        let store = folder.store("t.nck", &batches);
        let stored = arrow(store.snapshot().scan());
        prop_assert_eq!(stored.schema(), &schema);
        prop_assert_eq!(&rows(&stored.read_all()?), &expected);
        prop_assert_eq!(&rows(&stored.batches()?.collect::<Result<Vec<_>, _>>()?), &expected);

        let picks: Vec<u64> = (0..expected.len().min(9)).map(|_| random.below(expected.len()) as u64).collect();
        let picked: Vec<_> = picks.iter().map(|row| expected[*row as usize].clone()).collect();
        prop_assert_eq!(rows(&stored.take(&picks)?), picked);

        export(&store, &folder.join("t.arrow"))?;
        let exported = read_file(&folder.join("t.arrow"))?;
        prop_assert_eq!(exported.schema(), &schema);
        prop_assert_eq!(rows(&exported.read_all()?), expected);
    }
}

proptest! {
    #![proptest_config(config(100))]

    #[test]
    fn edits_of_nested_tables_agree_with_a_list_of_rows(data_type in any_type(), seed in any::<u64>()) {
        let (folder, schema, mut random) = (Folder::new(), schema_of(vec![data_type]), Generator::new(seed));
        let [first, more, changes] = [(40, 0), (25, 40), (3, 10)].map(|(len, id)| [numbered(random.batch(&schema, len), id)]);
        let store = folder.store("t.nck", &first);
        let mut expected = [rows(&first), rows(&more)].concat();
        let options = CompressOptions::default();

        let mut tx = store.begin()?;
        write_batches(&mut tx, reader(&more), &[])?;
        let values = column_from_arrays(schema.field(0), &changes[0].columns()[1..], &options)?;
        tx.set_values("c0", &[10, 11, 12], &values)?;
        expected.splice(10..13, rows(&changes));
        let single = [numbered(random.batch(&schema, 1), 50)];
        tx.set("c0", 50, frame_from_batches(&single[0].schema(), &single, &options)?.value("c0", 0)?)?;
        expected.splice(50..51, rows(&single));
        tx.delete(&[64, 3])?;
        expected.remove(64);
        expected.remove(3);
        tx.commit()?;

        let store = Store::open(folder.join("t.nck"))?;
        prop_assert_eq!(&rows(&read(&store)), &expected);
        let filtered = arrow(store.snapshot().scan().filter(col("id").between(11, 50))).read_all()?;
        prop_assert_eq!(&rows(&filtered)[..], &expected[10..50]);
        store.compact()?;
        prop_assert_eq!(rows(&read(&store)), expected);
    }
}
