# For software, cloud services and the processing of data on another's behalf.
name: software
extends: commercial

topics:
  # Rare in such contracts. A capable model raises them anyway, where they hurt.
  non_solicit: off
  insurance: off

  liability_cap:
    sides:
      customer:
        standard:
          position:
            en: The supplier's cap is at least a year's fees, and far higher or absent for data breaches, confidentiality and indemnities.
            zh: 供应商限额不低于一年费用，数据泄露、保密和侵权赔偿另设高限额或不限。
          wording:
            en: "Despite any other term, no limit on the liability of {them} is lower than the fees paid or payable in the [12] months before the claim arose, and no limit or exclusion applies to its indemnities, fraud, wilful misconduct, or breach of its duties of confidentiality, security or data protection."
            zh: 无论本合同其他条款如何约定，{them}的赔偿限额不低于索赔事由发生前[12]个月内已付及应付的费用；其第三方索赔赔偿义务，以及因欺诈、故意或违反保密、安全、数据保护义务产生的责任，不适用任何免责和限额。
          comment:
            en: The loss from a data incident bears little relation to the fees.
            zh: 数据安全事件造成的损失与服务费的多少关系不大。
          fallback:
            en: A separate cap for data claims, of three to five times a year's fees.
            zh: 就数据索赔另设上限，为年费的三至五倍。

  service_levels:
    title: {en: Service levels, zh: 服务水平}
    search:
      - uptime|service level*|service credit*|SLA
      - availability|available + percent|per cent|%
      - 服务水平|服务等级|可用性|可用率|响应时间
    question:
      en: Does this clause promise a level of availability, support or quality for the service?
      zh: 本条是否约定了服务的可用性、支持或质量标准？
    severity: low
    why:
      en: Check how it is measured, what is left out, and what follows a failure.
      zh: 请核对计算方法、除外情形和未达标的后果。
    standard:
      position:
        en: Levels are measurable, and the remedy for missing them is stated.
        zh: 标准可衡量，未达标的后果明确。
      comment:
        en: We will depend on the service, and need to know what to expect of it.
        zh: 我方业务依赖该服务，需要明确其应达到的标准。
      wording:
        en: "The service shall be available [99.9]% of each month. If it is not, {us} is entitled to a credit of [10]% of that month's fees and, after [3] such months in any 12, may terminate this Agreement with a refund of prepaid fees."
        zh: 服务每月的可用率不低于[99.9]%。未达到的，{us}有权扣减当月费用的[10]%；任意12个月内累计[3]个月未达到的，有权解除本合同并收回预付费用。
    sides:
      customer:
        missing:
          severity: medium
          when: [hosted|hosting|cloud|as a service|SaaS|subscription|托管|云服务|订阅]
          why:
            en: The service can be down for days with no breach and no remedy.
            zh: 服务长时间中断也可能不构成违约，且没有救济。

  suspension:
    title: {en: Suspension of the service, zh: 暂停服务}
    search:
      - suspend*|disable|block|throttle + access|service*|account* + may|right to
      - 暂停|中止|停止|关闭 + 服务|账号|账户|访问 + 有权|可以
    question:
      en: May a party suspend the service or the other's access under this clause?
      zh: 本条是否允许一方暂停服务？
    protects: {en: "Which party may suspend?", zh: 哪一方可以暂停？}
    severity: medium
    why:
      en: Your business can be cut off from the service, and from its data, over a dispute.
      zh: 一旦发生争议，业务和数据访问即可能被切断。
    standard:
      position:
        en: Only for serious cause, on notice, and no longer than needed.
        zh: 须有重大事由并事先通知，以必要为限。
      comment:
        en: Notice gives us the chance to put a problem right first.
        zh: 事先通知可使我方有机会先行纠正。
      fallback:
        en: No notice in a security emergency, with prompt restoration.
        zh: 紧急安全事件可不事先通知，但应尽快恢复。
      wording:
        en: Except where security urgently requires it, a suspension needs [10] days' written notice and a chance to remedy its cause. It shall be no wider and last no longer than is needed.
        zh: 除紧急安全需要外，暂停服务须提前[10]日书面通知并给予补救机会，其范围和期间以必要为限。

  security:
    title: {en: Security of data, zh: 数据安全}
    search:
      - security|safeguard* + measures|controls|program*|standards|technical
      - encrypt*|SOC 2|ISO 27001
      - 安全措施|技术措施|安全保护|加密|访问控制|等级保护
    question:
      en: Does this clause require a party to take measures that keep data secure?
      zh: 本条是否要求采取数据安全措施？
    severity: low
    why:
      en: Check that the measures are named, and can be verified.
      zh: 请核对安全措施是否具体、能否验证。
    standard:
      position:
        en: The measures are specific and verifiable.
        zh: 措施具体且可验证。
      comment:
        en: We answer to others for the safety of this data.
        zh: 我方须就这些数据的安全对他人负责。
      wording:
        en: "{them} shall protect the data of {us} with measures that meet good industry practice, including encryption, access control and backups, and shall give evidence of them on request."
        zh: "{them}应采取加密、访问控制、备份等符合行业良好实践的措施保护{us}的数据，并应要求提供证明。"
    sides:
      customer:
        missing:
          severity: high
          when: &holds_data
            - customer data|customer content|client data|your data|personal data|personal information|个人信息|数据处理|客户数据
          why:
            en: A leak of your data might not even be a breach of the contract.
            zh: 数据泄露甚至可能不构成违约。

  data_return:
    title: {en: Return and deletion of data, zh: 数据返还与删除}
    search:
      - data|content + return|export|retriev*|delet*|destroy|erase + terminat*|expir*|ends|end of|request
      - 数据|个人信息 + 返还|导出|删除|销毁
    question:
      en: Does this clause say what happens to a party's data when the agreement ends?
      zh: 本条是否约定了数据的返还或删除？
    severity: low
    why:
      en: Check that there is time to export the data before it is deleted.
      zh: 请核对删除之前是否留有导出数据的时间。
    standard:
      position:
        en: The customer can export its data, which is then deleted by a set date.
        zh: 客户可取回数据，其后限期删除。
      comment:
        en: We need an orderly way to move our data at the end.
        zh: 我方需要在合同终止时有序迁移数据。
      wording:
        en: For [60] days after this Agreement ends, {us} may export its data in a common format, free of charge. The other party shall then delete it, and confirm that in writing.
        zh: 本合同终止后[60]日内，{us}可按通用格式免费导出其数据；此后对方应予删除并书面确认。
    sides:
      customer:
        missing:
          severity: medium
          when: *holds_data
          why:
            en: When the contract ends, your data may be withheld, lost, or kept for ever.
            zh: 合同终止后，数据可能被扣留、丢失或被永久保存。

  infringement:
    title: {en: Infringement claims, zh: 侵权索赔}
    search:
      - infring*|misappropriat* + indemni*|defend|harmless|claim*
      - 侵权|侵犯 + 知识产权|著作权|专利 + 赔偿|承担|抗辩|索赔
    question:
      en: Does this clause say who answers for a claim that the software or service infringes another's rights?
      zh: 本条是否约定了软件或服务侵权时由谁负责？
    severity: low
    why:
      en: Check the exceptions, and whether the cap on liability applies.
      zh: 请核对除外情形，以及是否适用责任上限。
    standard:
      position:
        en: The supplier answers for its own product, and not for the customer's changes.
        zh: 供应商对自身产品负责，客户改动的除外。
      comment:
        en: Only the supplier can know what its product contains.
        zh: 只有供应商了解其产品的构成。
      wording:
        en: "{them} shall defend and indemnify {us} against any claim that the software or service infringes a third party's intellectual property."
        zh: 第三方主张软件或服务侵犯其知识产权的，{them}应负责抗辩，并赔偿{us}因此遭受的损失。
    sides:
      customer:
        missing:
          severity: medium
          when: [software|platform|软件|平台]
          why:
            en: You could be sued for using the product, and bear the cost alone.
            zh: 可能因使用该产品被诉，且须自行承担费用。
