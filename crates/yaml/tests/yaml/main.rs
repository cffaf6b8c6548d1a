mod mistakes;
mod trees;

use dayend_yaml::Document;

#[track_caller]
fn sound(text: &str) -> Document {
    let (document, mistakes) = Document::parse("job.yaml", text);
    assert_eq!(mistakes, [], "{text}");
    document.unwrap()
}
