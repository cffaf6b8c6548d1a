mod csv;
mod fixed;
mod json;
mod properties;
mod spellings;
mod support;
mod writers;
mod xml;
