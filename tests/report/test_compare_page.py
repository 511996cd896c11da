from loadflock import compare_methods, save
from loadflock.language import naming_flags
from tests.customers.building import three_groups

ATTACK = "<img src=x onerror=alert(1)>"


def test_the_chinese_page_draws_and_a_columns_name_stays_text(tmp_path, open_report):
    frame = three_groups()[0].rename({"age": ATTACK, "spend": "消费", "visits": "次数"})
    with naming_flags():
        save(compare_methods(frame, 6, runs=3), tmp_path, lang="zh")
    report = open_report(tmp_path / "report.html")
    assert report.english(ATTACK) == set()
    assert ATTACK in report.text
    assert report.page.locator("main img").count() == 0
