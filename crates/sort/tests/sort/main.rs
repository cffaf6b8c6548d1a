mod faults;
mod mainframe;
mod properties;
mod support;
mod text;
