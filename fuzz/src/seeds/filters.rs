//! Filters on a table whose columns are named for their types.

use super::Seeds;

const CONDITIONS: [&str; 41] = [
    "bool",
    "i8 > 2.5",
    "i16 in (1, null, -7, '3')",
    "i32 between -1e3 and i64",
    "9223372036854775807 <= i64",
    "u8 <> u64",
    "u32 not in (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 100)",
    "f16 = 0.1",
    "bf16 is not nan",
    "f32 <= 1e300",
    "f64 != 'NaN'",
    "complex64 = '1+1i'",
    "complex128 is nan",
    "decimal128 >= 10.005",
    "decimal256 < f64",
    "date < '1970-01-03 12:00'",
    "time = '00:00:05'",
    "timestamp >= '1970-01-01T02:00:00.000001+02:00'",
    "duration < 'PT0.000000002S'",
    "interval = 'P1M-2DT0S'",
    "uuid > '00000000-0000-0000-0000-000000000000'",
    "utf8 >= 'a long start that several values share, and then b'",
    "categorical in ('é', 'o''clock', '')",
    "binary < utf8",
    "fixed_binary = '010000'",
    "\"null\" is null",
    "utf8 like 'a long%th_n _'",
    "categorical not ilike '%É%'",
    "utf8 like 'a!%%' escape '!'",
    "i8 * i16 - -u8 % 7 > 2 * 5",
    "(decimal128 + 0.5) * (1 - u64) < decimal256",
    "i32 != 0 and round(decimal128 / i32, 2) = 0.33",
    "round(f32, -1) / 3 is nan",
    "i64 between -9 and 9 and i64 + 9223372036854775000 > 0",
    "date between '1970-01-01' and '1971-01-01' and date + 1 - date = 1",
    "duration < '1s' and duration > '-1s' and duration * 2 + '1h' > '1h'",
    "struct.b.c like '_' or struct.\"b\".d > struct.a",
    "struct = {'a': 1, 'b': {'c': 'a', 'd': cast(x'000000000000f87f' as f64)}}",
    "f64 in (cast('0.1' as f32), [1, map {1: null}])",
    "f64 = ?",
    "i64 in (?, ?)",
];

const UPDATES: [&str; 14] = [
    "i64 = i8 * i16 - 3 where i32 > 0",
    "i8 = i16, i16 = i8 where i16 between -100 and 100",
    "f32 = f64 / 3 where f64 < 100",
    "new = round(decimal128 * 1.1, 2)",
    "decimal256 = decimal128 % 7 + u64",
    "bool = utf8 like 'a%' or f16 is nan",
    "new = not (i8 > 2)",
    "utf8 = categorical, categorical = utf8",
    "categorical = 'new label' where categorical is null",
    "date = date + 1 where date between '1970-01-01' and '1971-01-01'",
    "timestamp = '2024-02-29 12:00:00Z', duration = null",
    "new = struct.b where struct.a >= 0",
    "struct = {'a': 1, 'b': null}",
    "u8 = ? where i64 in (1, 2, 3)",
];

pub fn seeds() -> Seeds {
    let joined = CONDITIONS.windows(3).map(|three| format!("not ({} or {}) AND {}", three[0], three[1], three[2]));
    let updates = UPDATES.map(|update| format!("set {update}"));
    let texts = CONDITIONS.map(String::from).into_iter().chain(joined).chain(updates).map(String::into_bytes);
    texts.chain((0..24).map(|nth| vec![0xff, nth, nth, nth / 2, nth / 4, 200 + nth])).collect()
}
