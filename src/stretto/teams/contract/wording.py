"""The team's own words in a report."""

from stretto.teams.contract.text import Text

SEVERITY = {
    "critical": Text("critical", "严重"),
    "high": Text("high", "高"),
    "medium": Text("medium", "中"),
    "low": Text("low", "低"),
}
SPECIALIST = {
    "risk": Text("the risk review", "风险审查"),
    "compliance": Text("the compliance check", "合规检查"),
    "comparison": Text("the comparison", "条款比对"),
    "amendments": Text("the drafting of an amendment", "修改起草"),
}

OTHER_RISK = Text("Other risk", "其他风险")
UNEXPLAINED = Text(
    "The model saw a risk here that the playbook lacks.", "模型认为此处有审查手册之外的风险。"
)
DIFFERS = Text("Differs from your template", "与您的模板不同")
DIFFERS_WHY = Text(
    "Its wording is not that of {number} in your template.", "措辞与您模板的{number}不同。"
)
ADDED = Text("Not in your template", "您的模板中没有此条款")
ADDED_WHY = Text("Your template has no clause like this one.", "您的模板中没有类似的条款。")
DROPPED_WHY = Text(
    "Your template has this as {number}, and the contract has nothing like it.",
    "此为您模板的{number}，合同中没有类似的条款。",
)
FROM_TEMPLATE = Text("Clause {number} of your template", "模板{number}")
RESTORED = Text("This restores the wording of our template.", "恢复为我方模板的措辞。")

TEMPLATE_RULE = Text("the wording of your own template is accepted", "您自己模板的措辞视为可接受")
MUTUAL_RULE = Text("a mutual term that meets the standard is low", "符合标准的双向条款为低风险")
REMEDY_RULE = Text("an amendment must answer the settled risk", "修改必须与已确定的风险相称")
GRAVER_RULE = Text("the graver reading stands", "以较严重的判断为准")
MEETS_THE_STANDARD = Text("{title}: it meets the standard position.", "{title}：符合标准立场。")
RATED = Text("{title}: the risk is {severity}.", "{title}：风险等级为{severity}。")
LIGHT_REMEDY = Text("A light rewording, or none, would do.", "略作润色或不作修改即可。")

FAILED = Text("{specialist} failed: {reason}", "{specialist}失败：{reason}")
SKIPPED = Text(
    "This conclusion is provisional, and no amendment was drafted, because {failure}",
    "此结论为暂定，且未起草修改，因为{failure}",
)
NOT_DRAFTED = Text("There is no amendment, because {failure}", "没有修改建议，因为{failure}")
SCREENED = Text(
    "no search term of the playbook matched it, so the model did not read it",
    "未匹配审查手册的任何检索词，模型未阅读",
)
ABRIDGED = Text(
    "the model read only the parts that a search term matched", "模型只阅读了匹配检索词的部分"
)
