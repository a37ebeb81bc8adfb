//! `mark`, `--within`, and paths into arrays.

mod arrays;
mod mark;
mod random;
mod table;
mod within;
