//! Rowhouse's storage engine: a row-aware log-structured merge tree in a folder.
