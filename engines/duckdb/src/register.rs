//! What the extension adds to a database: the scan, the macro that users call, and file names as tables.

use std::path::Path;
use std::ptr::null_mut;

use sys::DUCKDB_V2_FUNCTION_PARAMETER_KIND as Kind;

use crate::api::{self, Owned, Result, call, get, text};
use crate::snapshots::Snapshots;
use crate::{bind, filters, scan, sys};

const READ: &str = "read_newchunk";

/// Only SQL can tell a scan which query it is part of, so users call a macro. That also binds a prepared statement anew
/// each time. No argument goes by position, since DuckDB would then merge like scans whatever filters they were shown.
const READ_BODY: &str = r#"
    from newchunk_scan(
        "path" := "path"::varchar, "table_name" := "table_name"::varchar, "version" := "version"::varchar,
        "columns" := "columns"::varchar[], "query" := current_query_id()
    )"#;

/// # Safety
/// The handles must be those of a load that is under way.
pub unsafe fn all(extension: sys::duckdb_v2_extension_handle, context: sys::duckdb_v2_context_handle) -> Result<()> {
    // SAFETY: the caller's handles and the factory last as long as the load, and registration copies what it is given.
    unsafe {
        let factory = get!(duckdb_v2_context_get_factory(context))?;
        call!(duckdb_v2_extension_register_table_function(extension, scan_function(factory)?.handle))?;
        call!(duckdb_v2_extension_register_macro_function(extension, read_macro(factory)?.handle))?;
        let files =
            Owned::new(get!(duckdb_v2_replacement_scan_create(factory))?, sys::duckdb_v2_replacement_scan_destroy);
        call!(duckdb_v2_replacement_scan_set_callback(files.handle, Some(replace_file_name)))?;
        call!(duckdb_v2_extension_register_replacement_scan(extension, files.handle))
    }
}

unsafe fn type_named(
    factory: sys::duckdb_v2_factory_handle,
    name: &str,
) -> Result<Owned<sys::_duckdb_v2_logical_type>> {
    // SAFETY: the factory is the caller's, and the new type is ours.
    unsafe {
        let kind = get!(duckdb_v2_factory_create_type_from_text(factory, &text(name)))?;
        Ok(Owned::new(kind, sys::duckdb_v2_logical_type_destroy))
    }
}

unsafe fn scan_function(factory: sys::duckdb_v2_factory_handle) -> Result<Owned<sys::_duckdb_v2_table_function>> {
    // SAFETY: the factory is the caller's, the signature lives in the function, and the callbacks know the state's type.
    unsafe {
        let owned = Owned::new(get!(duckdb_v2_table_function_create(factory))?, sys::duckdb_v2_table_function_destroy);
        let function = owned.handle;
        call!(duckdb_v2_table_function_set_name(function, &text("newchunk_scan")))?;
        let signature = get!(duckdb_v2_table_function_get_signature(function))?;
        for (name, kind) in bind::PARAMETERS {
            let (kind, by_name) = (type_named(factory, kind)?, Kind::DUCKDB_V2_FUNCTION_PARAMETER_KIND_NAMED_ONLY);
            call!(duckdb_v2_function_signature_add_parameter(
                signature,
                &text(name),
                kind.handle,
                null_mut(),
                by_name
            ))?;
        }
        call!(duckdb_v2_table_function_set_user_data(function, &mut api::state(Snapshots::default())))?;
        call!(duckdb_v2_table_function_set_bind_callback(function, Some(bind::bind)))?;
        call!(duckdb_v2_table_function_set_projection_pushdown(function, true))?;
        call!(duckdb_v2_table_function_set_filter_pushdown_callback(function, Some(filters::note)))?;
        call!(duckdb_v2_table_function_set_init_global_callback(function, Some(scan::start)))?;
        call!(duckdb_v2_table_function_set_init_local_callback(function, Some(scan::start_thread)))?;
        call!(duckdb_v2_table_function_set_exec_callback(function, Some(scan::next_chunk)))?;
        call!(duckdb_v2_table_function_set_partition_data_callback(function, Some(scan::place_of_chunk)))?;
        call!(duckdb_v2_table_function_set_progress_callback(function, Some(scan::progress)))?;
        Ok(owned)
    }
}

unsafe fn read_macro(factory: sys::duckdb_v2_factory_handle) -> Result<Owned<sys::_duckdb_v2_macro_function>> {
    // SAFETY: the factory is the caller's, and the signature lives in the macro and copies types and values.
    unsafe {
        let of_tables = sys::DUCKDB_V2_MACRO_FUNCTION_TYPE::DUCKDB_V2_MACRO_FUNCTION_TYPE_TABLE;
        let read = get!(duckdb_v2_macro_function_create(factory, of_tables))?;
        let read = Owned::new(read, sys::duckdb_v2_macro_function_destroy);
        call!(duckdb_v2_macro_function_set_name(read.handle, &text(READ)))?;
        call!(duckdb_v2_macro_function_set_body(read.handle, &text(READ_BODY)))?;
        let signature = get!(duckdb_v2_macro_function_get_signature(read.handle))?;
        let any = sys::DUCKDB_V2_LOGICAL_TYPE_ID::DUCKDB_V2_LOGICAL_TYPE_ID_ANY;
        let any = get!(duckdb_v2_factory_create_type_from_id(factory, any, null_mut(), null_mut(), 0))?;
        let any = Owned::new(any, sys::duckdb_v2_logical_type_destroy);
        let null = get!(duckdb_v2_value_create_null(factory, type_named(factory, "varchar")?.handle))?;
        let null = Owned::new(null, sys::duckdb_v2_value_destroy);
        for name in ["path", "table_name", "version", "columns"] {
            let default = if name == "path" { null_mut() } else { null.handle };
            let standard = Kind::DUCKDB_V2_FUNCTION_PARAMETER_KIND_STANDARD;
            call!(duckdb_v2_function_signature_add_parameter(signature, &text(name), any.handle, default, standard))?;
        }
        Ok(read)
    }
}

/// Reads a table that the catalog lacks as a store, if its name ends in `.nck`.
unsafe extern "C" fn replace_file_name(
    info: sys::duckdb_v2_replacement_scan_info_handle,
    context: sys::duckdb_v2_context_handle,
    error: *mut sys::duckdb_v2_error_info_handle,
) {
    // SAFETY: DuckDB's handles are valid during the callback, and it copies what it is given.
    unsafe {
        api::callback(error, || {
            let name = Owned::new(get!(duckdb_v2_replacement_scan_get_name(info))?, sys::duckdb_v2_qname_destroy);
            let part = |index| Ok(api::string(get!(duckdb_v2_qname_get_part(name.handle, index))?));
            let parts = 0..get!(duckdb_v2_qname_get_part_count(name.handle))?;
            // Without quotes, `file.nck` arrives as a schema and a table.
            let path = parts.map(part).collect::<Result<Vec<_>>>()?.join(".");
            if !path.to_ascii_lowercase().ends_with(".nck") {
                return Ok(());
            }
            let function = Owned::new(get!(duckdb_v2_qname_create(&text(READ), 1))?, sys::duckdb_v2_qname_destroy);
            call!(duckdb_v2_replacement_scan_set_function_name(info, function.handle))?;
            let factory = get!(duckdb_v2_context_get_factory(context))?;
            let argument = get!(duckdb_v2_value_create_varchar(factory, &text(&path)))?;
            let argument = Owned::new(argument, sys::duckdb_v2_value_destroy);
            call!(duckdb_v2_replacement_scan_add_argument(info, argument.handle))?;
            let stem = Path::new(&path).file_stem().unwrap_or_default().to_string_lossy();
            call!(duckdb_v2_replacement_scan_set_alias(info, &text(&stem)))
        });
    }
}
