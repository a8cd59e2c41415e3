//! Workbooks, Parquet files and folders of them, as other programs write them.

mod lakes;
mod parquet_files;
mod workbooks;
