def test_the_librarys_example_computes_once_for_two_users(user, teammate):
    for who, said in ((user, "computed\n"), (teammate, "restored\n")):
        who.write("text.txt", "three small words")
        assert who.call("library_example").out == said
        assert who.read("count.txt") == "3\n"
