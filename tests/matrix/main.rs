//! The `matrix` binary as users run it, with real toolkits and a real Docker Engine.

mod answers;
mod builds;
mod cache;
mod calls;
mod commands;
mod docker;
mod docker_faults;
mod ecosystems;
mod explanations;
mod faults;
mod fix;
mod gpu;
mod gpu_requests;
mod inputs;
mod locks;
mod projects;
mod pull_requests;
mod registries;
mod shards;
mod stand_in;
mod stored;
mod support;
mod timing;
mod unattended;
