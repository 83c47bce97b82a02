use newchunk::tensor::{ArrayKind, Sparse, SparseFormat};
use newchunk::{DType, Error, Tensor, TensorOptions};

use crate::support::{assert_refused, round_trips, slices};
use crate::tiles::noise;

fn values(values: &[f64]) -> Tensor {
    Tensor::from_slice([values.len()], values).unwrap()
}

fn tensor_of(sparse: &Sparse) -> Tensor {
    Tensor::from_sparse(sparse, &TensorOptions::default()).unwrap()
}

#[test]
fn each_form_converts_to_each_other() {
    let dense = Tensor::from_nested([[0.0, 1.0, 0.0, 2.0], [0.0; 4], [-0.0, 4.0, 0.0, 0.0]]).unwrap();
    let by_row = values(&[1.0, 2.0, -0.0, 4.0]);
    let forms = [
        Sparse::coo([3, 4], vec![vec![0, 0, 2, 2], vec![1, 3, 0, 1]], by_row.clone()).unwrap(),
        Sparse::csr([3, 4], vec![0, 2, 2, 4], vec![1, 3, 0, 1], by_row).unwrap(),
        Sparse::csc([3, 4], vec![0, 1, 3, 3, 4], vec![2, 0, 2, 0], values(&[-0.0, 1.0, 4.0, 2.0])).unwrap(),
    ];
    for form in &forms {
        assert_eq!(&dense.to_sparse(form.format()).unwrap(), form);
        for copy in round_trips(&tensor_of(form)) {
            assert_eq!(copy, dense);
            assert_eq!(
                (copy.array_options().kind(), copy.array_options().sparse_format().unwrap()),
                (ArrayKind::Sparse, form.format())
            );
            forms.iter().for_each(|other| assert_eq!(&copy.to_sparse(other.format()).unwrap(), other));
        }
    }
}

#[test]
fn a_huge_sparse_tensor_is_never_dense() {
    // Dense, this would take eight terabytes.
    let side = 1_000_000;
    let rows = Vec::from_iter((0..2000).map(|nth| nth * 499));
    let columns = Vec::from_iter(noise(2000).into_iter().map(|number| u64::from(number) % side));
    let listed = values(&Vec::from_iter((1..=2000).map(f64::from)));
    let coo = Sparse::coo([side, side], vec![rows.clone(), columns.clone()], listed).unwrap();
    let mut tensor = tensor_of(&coo).compress().unwrap();
    assert!(tensor.byte_len().unwrap() < 2000 * 64);
    assert_eq!(tensor.get::<f64>(&[rows[7], columns[7]]).unwrap(), 8.0);
    assert_eq!(tensor_of(&tensor.to_sparse(SparseFormat::Csc).unwrap()).to_sparse(SparseFormat::Coo).unwrap(), coo);

    let flat = tensor.reshape([-1]).unwrap();
    assert_eq!(flat.get::<f64>(&[rows[7] * side + columns[7]]).unwrap(), 8.0);
    assert_eq!(flat.array_options().sparse_format().unwrap(), SparseFormat::Coo);
    assert_eq!(tensor.slice(&slices("::-2")).unwrap().to_sparse(SparseFormat::Coo).unwrap().values().dims(), [1000]);
    assert_eq!(tensor.quantize(DType::I16).unwrap().to_sparse(SparseFormat::Coo).unwrap().indices(), coo.indices());

    tensor.append(&tensor.clone()).unwrap();
    tensor.fill_slice(&slices(":1000000"), 0.0).unwrap();
    assert_eq!(tensor.slice(&slices("1000000:")).unwrap(), tensor_of(&coo));
}

#[test]
fn coordinates_come_in_any_order_and_at_any_rank() {
    let words = Tensor::from_nested(["late", "", "early"]).unwrap();
    let tensor = tensor_of(&Sparse::coo([2, 3, 4], vec![vec![1, 1, 0], vec![2, 0, 1], vec![3, 0, 0]], words).unwrap());
    let sorted = tensor.to_sparse(SparseFormat::Coo).unwrap();
    assert_eq!(sorted.indices(), [[0, 1], [1, 2], [0, 3]]);
    assert_eq!(sorted.values(), &Tensor::from_nested(["early", "late"]).unwrap());
    assert_refused(tensor.to_sparse(SparseFormat::Csr), "need a matrix");

    let empty = tensor_of(&Sparse::csr([0, 3], vec![0], vec![], values(&[])).unwrap());
    assert_eq!(empty.to_sparse(SparseFormat::Csc).unwrap().pointers(), [0; 4]);
}

#[test]
fn inconsistent_arrays_are_refused() {
    let two = || values(&[1.0, 2.0]);
    let outside = Sparse::coo([2, 2], vec![vec![0, 1], vec![0, 2]], two());
    assert!(matches!(outside, Err(Error::OutOfRange { index: 2, len: 2, .. })));
    assert_refused(Sparse::coo([2, 2], vec![vec![0, 1]], two()), "2 lists of 2 indices");
    assert_refused(Sparse::coo([2], vec![vec![0]], Tensor::scalar(1).unwrap()), "rank 1");
    for pointers in [vec![], vec![0, 2], vec![1, 1, 2], vec![0, 3, 2], vec![0, 1, 1]] {
        assert_refused(Sparse::csr([2, 2], pointers, vec![0, 1], two()), "3 pointers that rise from 0 to 2");
    }
    let twice = Sparse::coo([2, 2], vec![vec![1, 1], vec![0, 0]], two()).unwrap();
    assert_refused(Tensor::from_sparse(&twice, &TensorOptions::default()), "[1, 0] is given twice");
    assert_refused(Tensor::ones(DType::F32, [2, 2]).unwrap().to_sparse(SparseFormat::Coo), "fill value is zero");
    assert_refused(Tensor::zeros(DType::F32, [1u64 << 60, 2]).unwrap().to_sparse(SparseFormat::Csr), "memory");
}
