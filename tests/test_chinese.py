"""The Chinese phrases: one term for each thing, and Chinese punctuation."""

import re

from loadflock import language
from tests.test_language import PHRASES, SOURCE

# Each term, and what must not stand in for it. docs/reference/glossary.md says what they mean.
TERMS = {
    "用户群": "客户群|群体|簇|[各本该逐个]群|[另哪]一群",
    "用户群数": "用户群个数|分群数",
    "户号": "用户编号",
    "用户档案": "用户档案表|客户档案|用户信息表?(?=中)",
    "用电数据": "电表数据",
    "用电标签": "(?<=分)用电特征",
    "电表": "表计",
    "块电表": "只电表|个电表",
    "示值": "示数|底数|表码",
    "下网电量": "购电量",
    "补齐": "插补",
    "归类": "评分|打分",
    "户·日": "(?<= )户日",
    "配变": "变压器",
    "容量裕度": "剩余容量",
    "峰值": "最大负荷",
    "电价方案": "资费",
    "电价试验": "电价试点|电价实验",
    "参与组": "实验组|试验组|处理组",
    "对照组": "控制组",
    "气温文件": "气象文件|天气文件",
    "气温数据": "气象数据|天气数据",
    "℃": " ?°C",
    "电动汽车": "电动车",
    "采暖": "取暖|供暖",
    "光伏": "太阳能",
    "离群值": "异常值",
    "随机波动水平": "噪声水平",
    "经典粒子群": "教科书式粒子群",
    "文件夹": "(?<!源码)目录",
    "数据仓库": "数据库|存储库",
    "您": "你",
}
CHINESE = {key: forms["zh"] for key, forms in PHRASES.items()}
CHINESE["headings"] = (SOURCE / "language/zh/headings.toml").read_text("utf-8")


def test_each_thing_has_one_term():
    others = [
        f"{key}: {found[0]} for {term}"
        for key, text in CHINESE.items()
        for term, synonyms in TERMS.items()
        if (found := re.search(synonyms, text))
    ]
    assert others == []


def test_chinese_has_its_own_punctuation_and_no_english_sentence():
    wrong = re.compile(r"[一-鿿][,;:?!](?: |$)|[一-鿿]\.$|\b[a-z]+ (the|is|of|to|for|and|not) ")
    texts = {key: language.OPTION.sub("", text) for key, text in CHINESE.items() if key in PHRASES}
    assert [key for key, text in texts.items() if wrong.search(text)] == []
