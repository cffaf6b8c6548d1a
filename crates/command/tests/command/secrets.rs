use dayend_command::Secrets;

use crate::run_in;

#[test]
fn variables_are_secret_by_their_names_or_their_urls() {
    for (name, value, text, masked) in [
        ("PGPASSWORD", "tiger", "a tiger, tigertiger", "a ***, ******"),
        ("api_key", "k/1 2\"", r#"k/1 2" k%2F1%202%22 k/1 2\""#, "*** *** ***"),
        ("SIGNING_KEY", "first line\nsecond line\n", "second line", "***"),
        ("A_SECRET", "abab", "xabababx", "x***x"),
        ("CMS_URL", "postgres://ann:p%40ss1@db/cms", "ann p%40ss1 p@ss1", "ann *** ***"),
        ("CMS_URL", "postgres://ann:pa/s@s@db/cms", "pa/s@s", "***"),
        ("CMS_URL", "postgres://db/cms?sslmode=require&password=open1", "require open1", "require ***"),
        ("CMS_URL", "postgres://ann@db:5432/cms", "ann 5432", "ann 5432"),
        ("A_TOKEN", "abc", "abc", "abc"),
        ("USE_TOKEN", "true", "true", "true"),
        ("PASSWORD_FILE", "/run/pw", "/run/pw", "/run/pw"),
        ("PWD", "/home", "/home", "/home"),
    ] {
        let mut secrets = Secrets::default();
        secrets.add_named(name, value);
        assert_eq!(secrets.mask(text), masked, "{name}={value}");
    }
}

#[test]
fn a_secret_is_masked_across_reads_and_across_a_cut() {
    let mut secrets = Secrets::default();
    secrets.add("SESAME-1");
    let script = "printf SES; sleep 0.05; echo other >&2; sleep 0.05; echo AME-1; printf '%8189sSESAME-1 on' ''";
    let (finished, log) = run_in(tempfile::tempdir().unwrap().path(), script, &secrets);
    assert_eq!(log.iter().map(|line| line.trim()).collect::<Vec<_>>(), ["other", "***", "*** [cut]"]);
    assert!(!format!("{finished:?}{secrets:?}").contains("SES"));
}

#[test]
fn no_part_of_a_secret_shows_wherever_the_cut_falls() {
    let mut random = fastrand::Rng::with_seed(4);
    let (mut secrets, pieces) = (Secrets::default(), ["XYZXY", "ZXYQQQQQQQ", "XYZXYQQQQQQQ", "a", "é", " "]);
    pieces[..2].iter().for_each(|secret| secrets.add(secret));
    for _ in 0..2000 {
        let text: String = (0..random.usize(..12)).map(|_| random.choice(pieces).unwrap()).collect();
        let masked = secrets.mask_start(text.as_bytes(), random.usize(..=text.len()));
        assert!(!masked.contains(['X', 'Y', 'Z', 'Q']), "{text} gave {masked}");
    }
}
