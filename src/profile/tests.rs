use super::*;

#[test]
fn built_in_profiles_load_and_survive_json() {
    for name in Profile::built_in_names() {
        let profile = Profile::load(name).unwrap();
        assert_eq!(profile.name, name);
        let json = serde_json::to_string(&profile).unwrap();
        assert_eq!(serde_json::from_str::<Profile>(&json).unwrap(), profile);
    }
}
