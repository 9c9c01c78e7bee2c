//! Settings and the split log.

use hevc_me_motion::{Backend, SadSubsample, SearchMethod, SearchSettings, Split, SplitLog};

#[test]
fn bad_settings_name_their_cause() {
    let base = SearchSettings::default;
    assert_eq!(base().validate(), Ok(()));
    for (settings, cause) in [
        (base().with_range(0), "range 0"),
        (base().with_range(257), "1 to 256"),
        (base().with_split(Split::Pinned(f32::NAN)), "outside 0 to 1"),
        (base().with_split(Split::Pinned(0.5)).with_method(SearchMethod::Tz), "method is tz"),
        (base().with_device(0).with_backend(Backend::Cpu), "backend is cpu"),
    ] {
        let message = settings.validate().unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn names_parse() {
    assert_eq!("4".parse(), Ok(SadSubsample::Four));
    assert_eq!("0.25".parse(), Ok(Split::Pinned(0.25)));
    assert!("metal".parse::<Backend>().unwrap_err().to_string().contains("auto, cuda, wgpu, cpu"));
    assert!("1.5".parse::<Split>().is_err());
}

#[test]
fn a_split_log_reads_back_as_written() {
    let log: SplitLog = [None, Some(0.5), Some(1.0 / 3.0), Some(0.0), None].into_iter().collect();
    assert!(log.to_string().starts_with("hevc-me split log 1\n-\n0.5\n"));
    assert_eq!(log.to_string().parse(), Ok(log.clone()));
    assert_eq!(log.to_string().replace('\n', "\r\n").parse(), Ok(log));
}

#[test]
fn a_damaged_split_log_is_refused() {
    for (text, cause) in [
        ("", "not a split log"),
        ("hevc-me split log 3\n", "version \"3\""),
        ("hevc-me split log 2\n- cpu\n", "line 2"),
        ("hevc-me split log 1\n-\n7\n", "line 3"),
        ("hevc-me split log 1\nNaN\n", "line 2"),
    ] {
        let message = text.parse::<SplitLog>().unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}
