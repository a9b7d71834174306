# For non-disclosure agreements, mutual or one-way.
name: nda
extends: commercial
sides: off

topics:
  # Kept as they are: exclusivity, non_solicit, penalties, assignment, governing_law, disputes
  # and rights_grab.
  liability_cap: off
  uncapped_liability: off
  termination_for_convenience: off
  termination_for_cause: off
  renewal: off
  renewal_notice: off
  change_of_control: off
  audit: off
  insurance: off
  minimum_commitment: off
  data_protection: off
  unilateral_change: off
  warranty_disclaimer: off
  lock_in: off
  no_exit: off
  no_recourse: off
  forfeiture: off
  personal_guarantee: off

  confidentiality:
    title: {en: Who must keep the secrets, zh: 保密义务的承担方}
    severity: medium
    why:
      en: If the duty binds only you, nothing protects what you disclose in return.
      zh: 如果只有己方承担保密义务，己方披露的信息将得不到保护。
    standard:
      question:
        en: Does the duty bind both parties, or whichever of them receives information?
        zh: 该义务是否约束双方，或约束任何接收信息的一方？
      wording:
        en: Each party shall keep the other's confidential information confidential. The duties of confidentiality in this Agreement bind each party, and protect each party's information, in the same way.
        zh: 各方均应对对方的保密信息保密。本协议的保密义务对双方同等适用，双方的信息受同等保护。
    missing:
      severity: critical
      why:
        en: No clause was found that obliges anyone to keep the information secret.
        zh: 未发现要求任何一方对信息保密的条款。

  definition:
    title: {en: What is confidential, zh: 保密信息的范围}
    search:
      - confidential information|proprietary information|evaluation material + means|shall mean|includes|shall include|refers to|is defined
      - information + identif*|marked|designated + confidential|proprietary
      - 保密信息|商业秘密|秘密信息 + 是指|系指|包括|指
    question:
      en: Does this clause define which information is confidential?
      zh: 本条是否界定了哪些信息属于保密信息？
    severity: low
    why:
      en: A definition that covers everything is hard to obey, and one that needs a marking misses what is only said.
      zh: 范围过宽则难以遵守；仅限于有标注的信息，则会遗漏口头披露的内容。
    standard:
      position:
        en: It covers what is marked confidential, or would reasonably be understood to be.
        zh: 保密信息限于已标明保密或按常理应属保密的信息。
      wording:
        en: Confidential information means non-public information, in any form, that one party discloses to the other under this Agreement and that is marked as confidential or would reasonably be understood to be confidential.
        zh: 保密信息是指一方依本协议以任何形式向对方披露的、已标明保密或按常理应属保密的非公开信息。
    missing:
      severity: medium
      why:
        en: Neither party can tell what is protected.
        zh: 双方均无法确定哪些信息受到保护。

  exclusions:
    title: {en: The usual exclusions, zh: 保密信息的例外}
    search:
      - publicly available|publicly known|public domain|public knowledge|available to the public|becomes public|independently develop*|developed independently|already known
      - 已公开|已经公开|公众所知|公知|公有领域|公共领域|独立开发|独立研发
    question:
      en: Does this clause make an exception for information that is public, already known or independently developed?
      zh: 本条是否将已公开、已知悉或独立开发的信息排除在保密范围之外？
    severity: low
    why:
      en: "Check that all four are there: public, already known, lawfully received from another, and independently developed."
      zh: 请核对四项例外是否齐全：已公开、事先已知悉、从第三方合法取得、独立开发。
    standard:
      position:
        en: Information that is public, already known, lawfully received from another or independently developed is excluded.
        zh: 已公开、事先已知悉、从第三方合法取得或独立开发的信息不属于保密信息。
      wording:
        en: This Agreement does not restrict information that the receiving party can show is or becomes public through no fault of its own, was already lawfully known to it, was lawfully received from a third party without restriction, or was developed by it independently.
        zh: 接收方能够证明属于下列情形的信息不受本协议限制：非因其过错已经公开；披露前已合法知悉；从不负保密义务的第三方合法取得；由其独立开发。
    missing:
      severity: high
      why:
        en: The receiving party could be liable for using what is public, or what it knew already.
        zh: 接收方使用已公开或原已知悉的信息，也可能承担责任。

  compelled_disclosure:
    title: {en: Disclosure required by law, zh: 依法披露}
    search:
      - disclos* + required|compelled|ordered|obliged + law|laws|court|subpoena|regulat*|government*
      - 披露|提供 + 法律|法院|司法|监管|行政机关 + 要求|命令|强制
    question:
      en: Does this clause allow disclosure when the law, a court or a regulator requires it?
      zh: 本条是否允许按法律、法院或监管机构的要求披露信息？
    severity: low
    why:
      en: Check that the owner of the information is told in time to object.
      zh: 请核对披露方能否及时得到通知并提出异议。
    standard:
      position:
        en: Disclosure that the law requires is allowed, with notice where that is lawful.
        zh: 允许依法披露，但应在法律允许时事先通知。
      wording:
        en: The receiving party may disclose confidential information to the extent that the law, a court or a regulator requires, after giving the disclosing party prompt notice where that is lawful.
        zh: 接收方可在法律、法院或监管机构要求的范围内披露保密信息，但应在法律允许的情况下及时事先通知披露方。
    missing:
      severity: medium
      why:
        en: Obeying a court order could be a breach of the agreement.
        zh: 服从法院或监管机构的命令也可能构成违约。

  purpose:
    title: {en: Permitted use, zh: 使用目的}
    search:
      - use|used + solely|only|other than|except|other purpose + purpose*|evaluat*
      - 使用|用于 + 目的|用途 + 仅|只|不得
    question:
      en: Does this clause limit the use of the information to a stated purpose?
      zh: 本条是否将信息的使用限于约定的目的？
    severity: low
    why:
      en: Check that the purpose covers what you plan to do, and no more.
      zh: 请核对约定的目的是否恰好涵盖计划开展的事项。
    standard:
      position:
        en: The information may be used only for a stated purpose.
        zh: 保密信息只能用于约定的目的。
      wording:
        en: The receiving party shall use confidential information only for [the purpose].
        zh: 接收方仅可为[约定目的]使用保密信息。
    missing:
      severity: high
      why:
        en: The receiving party could exploit the information, so long as it tells no one.
        zh: 接收方只要不对外披露，就可能自行利用这些信息。

  duration:
    title: {en: How long the duty lasts, zh: 保密期限}
    search:
      - obligation*|duty|duties|agreement + surviv*|continue*|remain*|expire*|last|lasts + year*|months|term of confidentiality|perpetu*|indefinite*|until
      - confidential*|in confidence + period of|for a term of|years after|years from|perpetu*|indefinite*
      - 保密期限|保密期
      - 保密义务|本协议 + 有效|持续|终止后 + 年|永久|长期|直至
    question:
      en: Does this clause say how long the agreement or the duty of confidentiality lasts?
      zh: 本条是否约定了协议或保密义务的期限？
    severity: low
    why:
      en: Two to five years is usual. Trade secrets need protection for as long as they stay secret.
      zh: 保密期限通常为二至五年；商业秘密则应在其未公开期间持续受到保护。
    standard:
      position:
        en: The duty lasts for a fixed time, and longer only for trade secrets.
        zh: 保密义务有固定期限，仅商业秘密不受该期限限制。
      wording: &fixed_term
        en: Despite any other term, the duties of confidentiality end [3] years after the last disclosure, except that a trade secret stays protected for as long as it remains one.
        zh: 无论本协议其他条款如何约定，保密义务于最后一次披露后满[3]年时终止；但商业秘密在其仍构成商业秘密期间持续受到保护。
    missing:
      severity: medium
      why:
        en: With no stated end, the parties may disagree on whether the duty lasts for ever or ends on notice.
        zh: 未约定期限，双方可能就保密义务何时终止产生争议。

  perpetual_duty:
    title: {en: A duty with no end, zh: 无期限的保密义务}
    search:
      - perpetu*|indefinite*|forever|for ever|without limit in time|no time limit + obligation*|duty|duties|confidential*
      - 永久|无限期|长期有效|不受期限 + 保密
    question:
      en: Does this clause make the duty of confidentiality last for ever for all the information?
      zh: 本条是否约定对全部信息永久承担保密义务？
    burdens: {en: "Which party must keep the information confidential?", zh: 哪一方负有保密义务？}
    severity: medium
    why:
      en: You must track and guard the information long after it has lost its value.
      zh: 信息失去价值之后，仍须长期管理和保护。
    standard:
      position:
        en: Only trade secrets are protected without a limit in time.
        zh: 只有商业秘密才受无期限的保护。
      wording: *fixed_term

  return_or_destruction:
    title: {en: Return or destruction, zh: 返还或销毁}
    search:
      - return|destroy|destruction|delete|erase + information|materials|copies|documents
      - 返还|归还|退还|销毁|删除 + 信息|资料|载体|文件
    question:
      en: Does this clause require the information to be returned or destroyed?
      zh: 本条是否要求返还或销毁保密信息？
    severity: low
    why:
      en: Check the deadline, and that backups and records kept by law are allowed for.
      zh: 请核对期限，以及是否允许保留备份和依法须留存的记录。
    standard:
      position:
        en: Information is returned or destroyed on request, apart from backups and what the law requires to be kept.
        zh: 保密信息应按要求返还或销毁，常规备份和依法须留存的除外。
      wording:
        en: Within [30] days after a written request, the receiving party shall return or destroy the confidential information. It may keep routine backups and copies that the law requires, which remain subject to this Agreement.
        zh: 接收方应在收到书面要求后[30]日内返还或销毁保密信息。常规备份和依法须留存的副本可以保留，但仍受本协议约束。
    missing:
      severity: medium
      why:
        en: The receiving party may keep its copies after the talks end.
        zh: 洽谈结束后，接收方仍可保留有关资料。

  residuals:
    title: {en: Use of what is remembered, zh: 残留信息}
    search:
      - residual*|unaided memor*
      - retained|remembered + memory|memories
      - 残留信息|残留记忆|残余信息|记忆中
    question:
      en: May a party freely use information that its people remember under this clause?
      zh: 本条是否允许一方自由使用其人员记忆中留存的信息？
    protects: {en: "Which party may use what it remembers?", zh: 哪一方可以使用记忆中的信息？}
    severity: high
    why:
      en: Whatever can be remembered can be used, which takes away most of the protection for ideas and know-how.
      zh: 凡能记住的内容都可以使用，创意和技术诀窍将基本失去保护。
    standard:
      position:
        en: Information stays protected when it is remembered.
        zh: 记忆中留存的信息同样受到保护。
      how: replace
      wording:
        en: Confidential information remains subject to this Agreement even if it is retained only in a person's memory.
        zh: 保密信息即使仅留存于人员的记忆中，仍受本协议约束。

  non_compete:
    why:
      en: An agreement to share information is no place to give up business, least of all before any deal is made.
      zh: 保密协议不应限制业务经营，何况交易尚未达成。
    standard:
      position:
        en: Each party stays free to compete, without using the other's information.
        zh: 各方在不使用对方保密信息的前提下可自由开展业务。
      fallback: off
      how: replace
      wording:
        en: Nothing in this Agreement prevents either party from carrying on any business, provided that it does not use or disclose the other's confidential information in doing so.
        zh: 本协议不限制任何一方开展任何业务，但不得为此使用或披露对方的保密信息。

  ip_ownership:
    why:
      en: You would give up your own work or ideas merely by taking part in talks.
      zh: 仅因参与洽谈，就可能失去己方的成果或创意。
    standard:
      position:
        en: No intellectual property changes hands.
        zh: 知识产权不因本协议而转移。
      question: off
      fallback: off
      how: replace
      wording: &no_rights
        en: Each party keeps all rights in its own information and intellectual property, and grants no right in them except to use them for the purpose of this Agreement.
        zh: 各方保留其信息和知识产权的全部权利；除为本协议目的使用外，不授予对方任何权利。

  licence:
    severity: medium
    why:
      en: A licence lets the other side use your information or technology beyond the talks.
      zh: 授予许可后，对方可在洽谈之外使用己方的信息或技术。
    standard:
      position:
        en: No licence is granted beyond the agreed purpose.
        zh: 不授予超出约定目的的许可。
      how: replace
      wording: *no_rights

  indemnity:
    why:
      en: An indemnity is unusual in such an agreement, and makes you pay costs that ordinary damages would not cover.
      zh: 保密协议通常不设此类赔偿义务，其范围可能超出一般的违约损害赔偿。
    standard:
      position:
        en: A breach is met by ordinary damages and injunctions.
        zh: 违约按一般的损害赔偿和禁令救济处理。
      question: off
      fallback: off
      how: replace
      wording:
        en: A party that breaches this Agreement is liable for the loss that its breach is shown to have caused, in accordance with the governing law.
        zh: 一方违反本协议的，应依法赔偿经证明由其违约造成的损失。

compliance:
  breach_notice: off
  processing_instructions: off
  sub_processors: off
  resale_prices: off
  improper_payments: off

  reports_to_authorities:
    kind: forbids
    title: {en: Bar on reporting wrongdoing, zh: 禁止举报}
    search:
      - shall not|will not|must not|may not|not to + report|complain*|contact|communicate + regulator*|authority|authorities|law enforcement|government agenc*
      - 不得 + 举报|投诉|报案|检举
    question:
      en: Does this clause forbid someone to report wrongdoing to a regulator or the police?
      zh: 本条是否禁止向监管机构或司法机关举报违法行为？
    severity: high
    why:
      en: Many legal systems protect such reports, and a term that forbids them may be void or itself unlawful.
      zh: 许多法域保护举报行为，禁止举报的条款可能无效，甚至本身违法。
    wording:
      en: Despite any other term, nothing in this Agreement prevents anyone from reporting a suspected breach of the law to a competent authority.
      zh: 无论本协议其他条款如何约定，本协议不妨碍任何人向有权机关举报涉嫌违法的行为。
