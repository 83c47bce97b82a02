//! Edits of many cells, which only a store makes: as patches when they are few, and by encoding again.

use newchunk::{Column, Field, Store, col};

use crate::support::{Rng, dtype, flat_types, frame};

#[test]
fn many_cells_of_any_type_are_set_at_once() {
    const ROWS: usize = 3000;
    let (folder, rng) = (tempfile::tempdir().unwrap(), &mut Rng(3));
    for (number, dtype) in flat_types().into_iter().chain([dtype("list<i8>")]).enumerate() {
        let column = |values: &[_]| Column::from_values(Field::new("x", dtype.clone()), values).unwrap();
        let mut expected: Vec<_> = (0..ROWS).map(|_| rng.value(&dtype)).collect();
        let (table, path) = (frame([column(&expected)]), folder.path().join(number.to_string()));
        let store = Store::create(&path, table.schema().clone()).unwrap();
        let mut tx = store.begin().unwrap();
        tx.append(&table).unwrap();
        for (count, distinct) in [(ROWS, ROWS), (ROWS, 1), (20, 20)] {
            let rows: Vec<u64> = (0..count).map(|_| rng.below(ROWS) as u64).collect();
            let values: Vec<_> = (0..distinct).map(|_| rng.value(&dtype)).collect();
            rows.iter().zip(values.iter().cycle()).for_each(|(&row, value)| expected[row as usize] = value.clone());
            match &values[..] {
                [value] => tx.set_rows("x", &rows, value).unwrap(),
                _ => tx.set_values("x", &rows, &column(&values)).unwrap(),
            }
        }
        tx.commit().unwrap();
        let snapshot = Store::open(&path).unwrap().snapshot();
        assert!(snapshot.column("x").unwrap().values().unwrap() == expected, "{dtype}");
        let nas = expected.iter().filter(|value| value.is_na()).count() as u64;
        assert_eq!(snapshot.scan().filter(col("x").is_null()).count().unwrap(), nas, "{dtype}");
    }
}
