//! Turns the arguments of a scan into a table, and tells DuckDB its columns and size.

use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use newchunk::interop::arrow::{ArrowOptions, ToArrow};
use newchunk::{Error, Filter, Frame, Scan, Store};

use crate::api::{self, Failure, Owned, Result, call, get, text};
use crate::import::{self, Importer};
use crate::snapshots::Snapshots;
use crate::sys;

/// The name and type of each parameter of the table function.
pub const PARAMETERS: [(&str, &str); 5] = [
    ("path", "varchar"),
    ("table_name", "varchar"),
    ("version", "varchar"),
    ("columns", "varchar[]"),
    ("query", "ubigint"),
];

/// One use of a table in a query.
pub struct Bound {
    /// Keeps the snapshot for the query's other scans.
    store: Arc<Store>,
    pub table: Frame,
    /// The store's name for each column that DuckDB was told of.
    pub columns: Vec<String>,
    filters: Mutex<Vec<Filter>>,
}

impl Bound {
    pub fn path(&self) -> &Path {
        self.store.path()
    }

    /// The predicates that DuckDB applies to this scan's rows.
    pub fn filters(&self) -> MutexGuard<'_, Vec<Filter>> {
        self.filters.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub fn reader(scan: Scan) -> newchunk::Result<ToArrow> {
    ToArrow::new(scan, &ArrowOptions::for_engine(true))
}

pub unsafe extern "C" fn bind(
    info: sys::duckdb_v2_function_bind_info_handle,
    result: sys::duckdb_v2_table_function_bind_info_handle,
    context: sys::duckdb_v2_context_handle,
    error: *mut sys::duckdb_v2_error_info_handle,
) {
    // SAFETY: DuckDB's handles are valid during the callback, and the function's state is a `Snapshots`.
    unsafe {
        api::callback(error, || {
            let snapshots = &*get!(duckdb_v2_function_bind_get_user_data(info))?.cast::<Snapshots>();
            let bound = open(&Arguments::of(info)?, snapshots, context)?;
            let schema = reader(bound.table.scan().columns(&bound.columns))?.schema().clone();
            import::check_types(&schema).map_err(|error| error.in_file(bound.path()))?;
            Importer::new(context, &schema, bound.path())?.declare_columns(result)?;
            call!(duckdb_v2_table_function_bind_set_cardinality(result, bound.table.len(), false))?;
            call!(duckdb_v2_function_bind_set_bind_data(info, &mut api::state(bound)))
        });
    }
}

struct Arguments {
    path: String,
    table_name: Option<String>,
    version: Option<String>,
    columns: Option<Vec<String>>,
    query: u64,
}

impl Arguments {
    unsafe fn of(info: sys::duckdb_v2_function_bind_info_handle) -> Result<Self> {
        // SAFETY: `info` is the caller's, and each value is read while we own it.
        unsafe {
            let unless_null = |value| {
                let value = Owned::new(value, sys::duckdb_v2_value_destroy);
                Ok::<_, Failure>((!get!(duckdb_v2_value_is_null(value.handle))?).then_some(value))
            };
            let argument = |name| {
                let mut index = 0;
                get!(duckdb_v2_function_bind_get_arg_index(info, &text(name), &mut index))?;
                unless_null(get!(duckdb_v2_function_bind_get_arg_value(info, index))?)
            };
            let string = |value: Option<Owned<_>>| {
                let view = value.as_ref().map(|value| get!(duckdb_v2_value_get_varchar(value.handle))).transpose()?;
                Ok::<_, Failure>(view.map(|view| api::string(view)))
            };
            let names = |list: Owned<_>| {
                let item = |index| string(unless_null(get!(duckdb_v2_value_get_child(list.handle, index))?)?);
                let name = |index| item(index)?.ok_or_else(|| Failure::invalid("a name in columns cannot be NULL"));
                (0..get!(duckdb_v2_value_get_child_count(list.handle))?).map(name).collect::<Result<Vec<_>>>()
            };
            let query = argument("query")?.map(|query| get!(duckdb_v2_value_get_ubigint(query.handle)));
            Ok(Self {
                path: string(argument("path")?)?
                    .ok_or_else(|| Failure::invalid("the path of a store cannot be NULL"))?,
                table_name: string(argument("table_name")?)?,
                version: string(argument("version")?)?,
                columns: argument("columns")?.map(names).transpose()?,
                query: query.transpose()?.unwrap_or(u64::MAX),
            })
        }
    }
}

unsafe fn open(arguments: &Arguments, snapshots: &Snapshots, context: sys::duckdb_v2_context_handle) -> Result<Bound> {
    // SAFETY: the context is the caller's.
    let store = snapshots.open(arguments.query, &unsafe { permitted(&arguments.path, context) }?)?;
    let mut snapshot =
        arguments.version.as_deref().map_or_else(|| Ok(store.snapshot()), |name| store.snapshot_at(name))?;
    if let Some(name) = &arguments.table_name {
        snapshot = snapshot.table_named(name).map_err(|error| error.in_file(store.path()))?;
    }
    let table = snapshot.table().clone();
    let all = || table.schema().fields().iter().map(|field| field.name().to_owned()).collect();
    let columns: Vec<String> = arguments.columns.clone().unwrap_or_else(all);
    if columns.is_empty() {
        return Err(Error::invalid("DuckDB cannot read a table of no columns").in_file(store.path()).into());
    }
    Ok(Bound { store, table, columns, filters: Mutex::default() })
}

/// The file that DuckDB means by a path, unless its settings forbid reading it.
unsafe fn permitted(path: &str, context: sys::duckdb_v2_context_handle) -> Result<PathBuf> {
    unsafe extern "C" fn append(
        part: *const sys::duckdb_v2_str,
        to: *mut c_void,
        _: *mut sys::duckdb_v2_error_info_handle,
    ) {
        // SAFETY: DuckDB passes live text, and the string that it was given below.
        unsafe { (*to.cast::<String>()).push_str(&api::string(*part)) }
    }
    // SAFETY: the context is the caller's, and its file system and its config live as long.
    unsafe {
        // DuckDB would load an extension of its own to open a URL, so its setting is asked instead.
        if newchunk::is_url(path) {
            let (config, mut value) = (get!(duckdb_v2_context_get_config(context))?, std::ptr::null_mut());
            let mut scope = std::mem::MaybeUninit::uninit();
            call!(duckdb_v2_config_get_option_value(
                config,
                &text("enable_external_access"),
                &mut value,
                scope.as_mut_ptr()
            ))?;
            let value = Owned::new(value, sys::duckdb_v2_value_destroy);
            let refusal = || Failure::forbidden("a URL cannot be read while enable_external_access is off");
            return get!(duckdb_v2_value_get_bool(value.handle))?.then(|| path.into()).ok_or_else(refusal);
        }
        let (files, mut expanded) = (get!(duckdb_v2_context_get_file_system(context))?, String::new());
        call!(duckdb_v2_file_system_path_expand(files, &text(path), Some(append), (&raw mut expanded).cast()))?;
        let options = get!(duckdb_v2_file_open_options_create(files))?;
        let options = Owned::new(options, sys::duckdb_v2_file_open_options_destroy);
        call!(duckdb_v2_file_open_options_set_flag(
            options.handle,
            sys::DUCKDB_V2_FILE_FLAG::DUCKDB_V2_FILE_FLAG_READ
        ))?;
        let file = get!(duckdb_v2_file_system_open(files, &text(&expanded), options.handle))?;
        drop(Owned::new(file, sys::duckdb_v2_file_destroy));
        Ok(expanded.into())
    }
}
