//! Rowhouse's file readers.
