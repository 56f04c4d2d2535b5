//! A `[[target]]` that is about to be written.

use std::{collections::BTreeSet, fmt};

#[derive(Default)]
pub struct Draft {
    pub name: String,
    /// How it is built, in order.
    pub keys: Vec<(&'static str, toml::Value)>,
    pub libraries: BTreeSet<String>,
    pub conda: BTreeSet<String>,
    pub requirements: BTreeSet<String>,
}

impl Draft {
    pub fn key(mut self, name: &'static str, value: impl Into<toml::Value>) -> Self {
        self.keys.push((name, value.into()));
        self
    }

    pub fn conda<'a>(mut self, names: impl IntoIterator<Item = &'a str>) -> Self {
        self.conda.extend(names.into_iter().map(str::to_owned));
        self
    }
}

impl fmt::Display for Draft {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = String::from_iter(self.name.chars().map(|c| if c.is_alphanumeric() || c == '_' { c } else { '-' }));
        let name = &name[name.ceil_char_boundary(name.len().saturating_sub(100))..];
        writeln!(f, "\n[[target]]\nname = {}", toml::Value::from(if name.is_empty() { "project" } else { name }))?;
        self.keys.iter().try_for_each(|(key, value)| writeln!(f, "{key} = {value}"))?;
        for (key, list) in
            [("libraries", &self.libraries), ("conda", &self.conda), ("requirements", &self.requirements)]
        {
            if !list.is_empty() {
                writeln!(f, "{key} = {}", toml::Value::from(Vec::from_iter(list.iter().cloned())))?;
            }
        }
        if self.keys.iter().all(|(key, _)| *key != "sources") {
            writeln!(f, "# force = true  # for the second question: the project's arch flags give way to each cell's")?;
        }
        Ok(())
    }
}
