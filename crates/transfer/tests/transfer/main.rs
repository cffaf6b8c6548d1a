mod conformance;
mod definitions;
mod local;
mod partner;
mod proxy;
mod servers;
mod step;
