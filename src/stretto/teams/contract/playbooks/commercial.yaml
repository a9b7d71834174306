# For contracts between businesses: services, software, supply, distribution and licensing.
# A small model is asked each question about one clause, so questions are short and positive.
# Wording names no party, and [square brackets] mark what the parties must agree.
name: commercial

topics:
  liability_cap:
    title: {en: Limit on liability, zh: 责任限制}
    search:
      - liable|liability|responsible + consequential|indirect|punitive|exemplary|lost profits|loss of profit*
      - consequential|punitive|exemplary + damages + no|not|neither|waive*|exclud*
      - liability|liable|damages + exceed*|limited in|is limited to|be limited to|are limited to|capped|in no event|under no circumstances
      - maximum liability|aggregate liability|total liability|entire liability|cumulative liability|sole liability|liability cap
      - sole remedy|exclusive remedy|exclusive remedies|only remedy
      - action|claim*|suit + brought|bring|commenced|barred + more than|later than|within + year*|months
      - 责任|赔偿 + 为限|上限|不超过|不得超过|限额|最高
      - 间接损失|利润损失|可得利益|预期利益 + 不承担|不负|不赔偿|不予|不包括|不对|不就
      - 唯一救济|唯一的救济|不承担任何责任|不承担任何赔偿|概不负责
    question:
      en: Does this clause limit a party's liability, by a maximum amount, by excluding kinds of damages or by a deadline for claims?
      zh: 本条是否通过赔偿上限、排除某类损失或索赔期限来限制一方的责任？
    protects: {en: "Which party's liability is limited?", zh: 哪一方的责任受到限制？}
    severity: medium
    why:
      en: If the other side defaults, what you can recover may be far less than what you lose.
      zh: 对方违约时，能够获得的赔偿可能远低于实际损失。
    standard:
      position:
        en: Limits on liability protect both parties alike.
        zh: 责任限制对双方同等适用。
      question:
        en: Does the limit on liability protect both parties?
        zh: 该责任限制是否同时适用于双方？
      wording: &mutual_cap
        en: Despite any other term, every exclusion of liability in this Agreement applies to both parties alike, and each party's total liability under it is limited to the greater of [amount] and the sums paid or payable under it in the [12] months before the claim arose. No such exclusion or limit applies to sums due as the price, to fraud, wilful misconduct, gross negligence, death or personal injury, or to liability that the law does not allow to be limited.
        zh: 无论本合同其他条款如何约定，本合同中的免责约定对双方同等适用，任何一方的累计赔偿责任以[金额]与索赔事由发生前[12]个月内已付及应付款项总额中的较高者为限。上述免责和限额不适用于应付价款，因欺诈、故意或重大过失产生的责任，人身损害赔偿责任，以及依法不得限制的其他责任。
    missing:
      severity: high
      why:
        en: With no cap, one breach can cost far more than the contract is worth.
        zh: 未约定责任上限，一次违约的赔偿就可能远超合同价值。

  uncapped_liability:
    title: {en: Unlimited liability, zh: 无限责任}
    search:
      - unlimited|uncapped|without limit|without any limit|no limit|no cap + liability|liable
      - except|excluding|other than + liable|liability + consequential|indirect|shall not exceed|will not exceed|in no event|limited to the
      - limitation*|limits|exclusion*|cap|caps + not apply|not be applicable|does not|do not + apply|applicable + liability|damages|indemni*|negligence|misconduct|confidential*
      - nothing + limit*|exclud*|restrict* + liability
      - 无限责任|不设上限|没有上限|无上限|不受限额
      - 责任限制|赔偿限额|责任上限|赔偿上限|限额 + 不适用|不受|除外
      - 全部损失|一切损失|所有损失 + 间接|可得利益|预期利益
    question:
      en: Does this clause make some liability unlimited, or list exceptions to a limit on liability?
      zh: 本条是否约定某些责任没有上限，或者列出了责任限制的例外？
    burdens: {en: "Which party's liability is left unlimited?", zh: 哪一方的责任没有上限？}
    severity: high
    why:
      en: A claim of this kind has no ceiling, and may exceed both the contract's value and your insurance.
      zh: 此类索赔没有上限，可能超过合同价值和保险额度。
    standard:
      position:
        en: Whatever is outside the cap is outside it for both parties, and is narrowly defined.
        zh: 责任上限的例外对双方同等适用，且范围明确。
      question:
        en: Does this clause treat both parties in the same way?
        zh: 本条是否对双方同等适用？
      wording: *mutual_cap

  indemnity:
    title: {en: Indemnity, zh: 赔偿与抗辩义务}
    search:
      - shall|will|must|agree*|undertake*|hereby + indemnify|indemnifies|harmless
      - shall|will|must + defend + claim*
      - 第三方|第三人 + 索赔|主张|起诉|纠纷|损害|损失 + 赔偿|补偿|承担|抗辩
      - 免受损害|免受损失|免于承担|免遭
    question:
      en: Does a party promise here to indemnify or defend the other against claims or losses?
      zh: 本条是否要求一方就索赔或损失向对方作出赔偿或为其抗辩？
    burdens: {en: "Which party must indemnify the other?", zh: 哪一方须向对方赔偿？}
    severity: medium
    why:
      en: You pay the other side's losses and legal costs, sometimes for events that are not your fault.
      zh: 须承担对方的损失和法律费用，即使自身没有过错也可能如此。
    standard:
      position:
        en: An indemnity covers third-party claims that the indemnifying party caused.
        zh: 赔偿范围限于因赔偿方原因引起的第三方索赔。
      question:
        en: Is the indemnity tied to the indemnifying party's own breach, fault or infringement?
        zh: 该赔偿是否以赔偿方自身的违约、过错或侵权为前提？
      wording:
        en: This indemnity applies only to third-party claims, and only to the extent that the indemnifying party's breach, negligence or infringement caused them. The indemnified party shall give prompt notice of a claim and allow the indemnifying party to conduct its defence.
        zh: 本条的赔偿仅适用于第三方索赔，且以赔偿方的违约、过错或侵权行为所造成的部分为限。受偿方应及时通知赔偿方，并允许其主导抗辩。

  termination_for_convenience:
    title: {en: Termination without cause, zh: 任意解除}
    search:
      - terminate|terminated|cancel|cancelled|canceled + convenience|without cause|no reason|at will|without reason|without giving any reason|any or no
      - may terminate|may be terminated|may cancel|right to terminate + any reason|any time|sole discretion|absolute discretion
      - terminate|terminated + either party|any party|at the option + days|months + notice
      - may terminate|may be terminated|may cancel|right to terminate|terminable + days|months|year + prior written notice|prior notice|advance written notice|advance notice|days notice|days' notice|days written notice|days' written notice|months notice|months' notice|months written notice|months' written notice
      - 解除|终止 + 随时|任意|无需理由|无须理由|无需说明|无须说明|无理由
      - 解除|终止 + 提前 + 通知 + 可以|有权|即可|均可
    question:
      en: Can a party end the agreement under this clause simply by giving notice, for any reason it likes?
      zh: 依据本条，一方是否只需通知对方即可随意解除合同？
    protects: {en: "Which party may end the agreement?", zh: 哪一方可以解除合同？}
    severity: medium
    why:
      en: The other side can leave when it likes, before you have recovered your costs or found a replacement.
      zh: 对方可以随时退出，届时可能尚未收回成本或找到替代方。
    standard:
      position:
        en: Both parties have the right, on reasonable notice.
        zh: 双方均享有该权利，且须提前合理期限通知。
      question:
        en: May either party end the agreement in this way?
        zh: 是否双方均可以这样解除合同？
      wording:
        en: Despite any other term, a right to terminate this Agreement without cause belongs to both parties and requires at least [60] days' written notice. On such termination, what has been supplied shall be paid for, and sums paid in advance for anything else shall be refunded.
        zh: 无论本合同其他条款如何约定，任意解除权由双方同等享有，且须至少提前[60]日书面通知对方。合同解除后，已履行部分据实结算，未履行部分的预付款项应予退还。

  termination_for_cause:
    title: {en: Termination for breach, zh: 违约解除}
    search:
      - terminate|terminated|cancel + breach*|default*|for cause|fails to|failure to|insolven*|bankrupt*|violat*
      - 解除|终止合同|终止本合同|终止本协议 + 违约|违反|逾期|破产|催告|未按|不履行|下列情形|以下情形
    question:
      en: Does this clause let a party end the agreement when the other breaches it or becomes insolvent?
      zh: 本条是否允许一方在对方违约或破产时解除合同？
    protects: {en: "Which party may end the agreement?", zh: 哪一方可以解除合同？}
    severity: low
    why:
      en: Check which breaches allow termination, and how long there is to put one right.
      zh: 请核对哪些违约可导致解除，以及是否留有补救期限。
    standard:
      position:
        en: Either party may terminate for a material breach that is not remedied after notice.
        zh: 一方严重违约且经催告仍未补救的，另一方可以解除合同。
      wording:
        en: Either party may terminate this Agreement by written notice if the other commits a material breach and does not remedy it within [30] days after written notice of the breach.
        zh: 一方严重违反本合同，且在收到书面催告后[30]日内仍未补救的，另一方有权书面通知解除本合同。
    missing:
      severity: medium
      why:
        en: If the other side defaults, you must rely on the general law to get out, which is slower and less certain.
        zh: 对方违约时只能依据法定解除权退出，耗时更长，结果也更不确定。

  renewal:
    title: {en: Renewal, zh: 续期}
    search:
      - renew|renews|renewed|renewable|renewal + automatic*|successive|additional|further|another|option|consecutive|annual*|year to year
      - extend|extends|extended + term|agreement + automatic*|successive|additional|further|option|consecutive
      - continue*|thereafter + year to year|month to month|successive|thereafter until|thereafter unless
      - 自动续|自动延|自动顺延|自动展期
      - 续期|续约|续签|续展|顺延 + 期满|届满|到期
    question:
      en: Does this clause say that the agreement renews or can be extended after its first term?
      zh: 本条是否约定合同期满后续期或可以延长？
    severity: low
    why:
      en: The contract can run on for another term. Check for how long, and at what price.
      zh: 合同可能继续延长一期，请核对续期的期限和价格。
    standard:
      position:
        en: A renewal lasts one year at most.
        zh: 每次续期不超过一年。
      question:
        en: Is each renewal for one year or less?
        zh: 每次续期是否为一年或更短？
      wording:
        en: Despite any other term, no renewal lasts longer than [12] months unless both parties agree to it in writing at the time.
        zh: 无论本合同其他条款如何约定，除双方届时另行书面同意外，每次续期不超过[12]个月。

  renewal_notice:
    title: {en: Notice to stop renewal, zh: 不续期通知}
    search:
      - renew*|successive|year to year|month to month|automatically extend*|automatically be extended|extended automatically + notice|notif* + days|months|day|month
      - 续期|续约|续签|自动续|自动延|自动顺延 + 通知|异议|提出
    question:
      en: Does this clause set a period of notice for stopping the agreement from renewing?
      zh: 本条是否约定了不再续期须提前通知的期限？
    severity: low
    why:
      en: If you miss the date, you are bound for another term. Put it in your calendar.
      zh: 错过通知期限将被续期约束，请记下该日期。
    standard:
      position:
        en: Notice of 90 days or less stops a renewal.
        zh: 不续期的提前通知期不超过90日。
      question:
        en: Is the period of notice 90 days or less?
        zh: 该提前通知期是否为90日或更短？
      wording:
        en: Despite any other term, either party may prevent a renewal by written notice given at least [30] days before the current term ends.
        zh: 无论本合同其他条款如何约定，任何一方均可在当期届满前至少[30]日书面通知对方不再续期。

  assignment:
    title: {en: Restriction on assignment, zh: 转让限制}
    search:
      - assign|assigned|assignable|assignment|transfer|transferred|delegate + agreement|contract|rights|obligations + consent|approval|void|permission
      - not assign|not be assigned|not assignable|non-assignable|not be assignable|party may assign|party shall assign
      - event of its assignment|attempted assignment|purported assignment
      - 转让|转委托|转包 + 同意|不得|通知 + 合同|协议|权利|义务
    question:
      en: Does a party need consent, or have to give notice, to assign or transfer this agreement?
      zh: 一方转让本合同或其权利义务，是否须经对方同意或通知对方？
    burdens: {en: "Which party is restricted from assigning?", zh: 哪一方的转让受到限制？}
    severity: medium
    why:
      en: The other side can hold up a sale or reorganisation of your business.
      zh: 出售或重组业务时可能受制于对方。
    standard:
      position:
        en: Both parties need consent, except for a transfer with the business.
        zh: 双方转让均须经对方同意，随业务整体转让的除外。
      question:
        en: Does the restriction apply to both parties?
        zh: 该限制是否同时适用于双方？
      wording:
        en: Despite any other term, neither party may assign this Agreement without the other's written consent, which shall not be unreasonably withheld, except that either may assign it on written notice to a successor to the business to which it relates.
        zh: 无论本合同其他条款如何约定，未经对方书面同意，任何一方不得转让本合同，对方不得无理拒绝；但一方经书面通知，可将本合同转让给其相关业务的承继方。

  change_of_control:
    title: {en: Change of control, zh: 控制权变更}
    search:
      - change of control|change in control|change of ownership|change in ownership|change in the ownership|change in the control|controlling interest + terminat*|consent|approval|notice|notify|assignment
      - merger|merge|merges|merged|substantially all|voting stock|voting securities|voting shares + terminate|deemed|notify|written notice|void
      - 控制权|实际控制人|控股股东|股权 + 变更|变动|变化|转移
      - 合并|分立|被收购 + 解除|终止|同意|通知
    question:
      en: Does a merger, sale or change of ownership of a party require consent or notice, or let the other party terminate?
      zh: 一方发生合并、被收购或控制权变更时，是否须经对方同意、通知对方，或对方可以解除合同？
    burdens: {en: "Which party's change of ownership is restricted?", zh: 哪一方的控制权变更受到限制？}
    severity: medium
    why:
      en: An investment in your company, or its sale, could cost you this contract.
      zh: 融资或出售公司可能导致失去本合同。
    standard:
      position:
        en: A change of control needs only notice, unless a direct competitor takes control.
        zh: 控制权变更只需通知，由对方的直接竞争者取得控制权的除外。
      wording:
        en: Despite any other term, a change of control of a party requires only written notice within [30] days after it occurs, and entitles the other party to terminate only if control passes to its direct competitor.
        zh: 无论本合同其他条款如何约定，一方控制权变更的，只需在变更后[30]日内书面通知对方；仅在控制权由对方的直接竞争者取得时，对方方可解除本合同。

  exclusivity:
    title: {en: Exclusivity, zh: 独家安排}
    search:
      - exclusive distributor*|exclusive supplier|exclusive provider|exclusive reseller|exclusive agent|exclusive dealer|exclusive partner|exclusive sponsor|exclusive manufacturer + an exclusive|the exclusive|its exclusive|s exclusive|and exclusive|as exclusive
      - sole distributor|sole supplier|sole provider|sole source|sole agent|exclusive basis + appoint*|shall|will|grant*
      - an exclusive|the exclusive|and exclusive|exclusive rights|exclusivity + grant|grants|appoint*|shall have|shall be the|will be the
      - exclusively + purchase|buy|sell|supply|distribut*|market|promote|obtain|source|negotiate
      - all of its|all its + requirements
      - not appoint|not grant|not license|not purchase|not buy|not order|not sell|not supply|not engage|not to appoint|not to purchase|not to sell + any other|any third party|another|other than|anyone else
      - 独家|独占|唯一供应商|排他性合作|排他许可
      - 不得 + 第三方|其他供应商 + 采购|购买|同类|类似
    question:
      en: Does this clause give a party exclusive rights, or require a party to deal only with the other?
      zh: 本条是否授予一方独家权利，或要求一方只能与对方交易？
    burdens: {en: "Which party is barred from dealing with others?", zh: 哪一方不得与第三方交易？}
    severity: high
    why:
      en: You cannot turn to anyone else, even if the other side performs badly or better terms are on offer.
      zh: 即使对方履约不佳或市场上有更好的条件，也不能另找他人。
    standard:
      position:
        en: Exclusivity is limited in time and depends on performance.
        zh: 独家安排应有期限，并以对方适当履约为条件。
      wording:
        en: This exclusivity lasts no longer than [12] months from the start of this Agreement. The party that it restricts may end it sooner by written notice if the other fails to meet [the agreed targets].
        zh: 上述独家安排自本合同生效之日起不超过[12]个月。对方未达到[约定指标]的，受限制的一方可书面通知提前终止该安排。

  non_compete:
    title: {en: Non-compete, zh: 竞业限制}
    search:
      - not compete|not to compete|non-compete
      - compete|competes|competing|competitive|competitor*|in competition + shall not|will not|may not|must not|not to|neither|refrain|prohibit*
      - shall not|will not|not to + engage in|engaged in|carry on|operate + similar|same business|any business|other business|other trade
      - shall not|will not|not to + outside the territory|outside of the territory
      - 竞业|不竞争
      - 不得 + 竞争|同类业务|类似业务|相同或类似
    question:
      en: Does this clause restrict a party from competing, from working with competitors, or from doing business in some area or field?
      zh: 本条是否限制一方从事竞争业务、与竞争者合作，或在某一地域或领域经营？
    burdens: {en: "Which party is restricted?", zh: 哪一方受到限制？}
    severity: high
    why:
      en: It closes off business that you could otherwise do, sometimes long after the contract ends.
      zh: 本可开展的业务受到限制，且可能延续到合同终止之后。
    standard:
      position:
        en: Any restriction covers named products and places, and ends with the contract.
        zh: 限制应限于列明的产品和地域，并随合同终止。
      wording:
        en: This restriction applies only to [named products or services] in [territory], does not affect any business already carried on at the date of this Agreement, and ends when this Agreement ends.
        zh: 上述限制仅适用于[地域]内的[列明的产品或服务]，不影响本合同签订时已经开展的业务，并随本合同终止而终止。

  non_solicit:
    title: {en: No hiring of staff, zh: 禁止招揽员工}
    search:
      - solicit|solicits|soliciting|entice|induce|recruit|poach + employee*|personnel|staff|employment|contractor*
      - not hire|not employ|or hire|or employ|nor hire|hires|employs|offer employment + employee*|personnel|staff|employed
      - 招揽|挖角|引诱|诱使|聘用|雇用|雇佣|招聘 + 员工|雇员|人员 + 不得
    question:
      en: Does this clause restrict a party from soliciting or hiring the other's employees or contractors?
      zh: 本条是否限制一方招揽或聘用对方的员工？
    burdens: {en: "Which party is barred from hiring?", zh: 哪一方不得招揽或聘用？}
    severity: medium
    why:
      en: Ordinary recruitment could put you in breach.
      zh: 正常的招聘也可能构成违约。
    standard:
      position:
        en: It lasts a year at most after the contract, and allows public job advertisements.
        zh: 限制至多延续至合同终止后一年，且不包括公开招聘。
      wording:
        en: This restriction ends [12] months after this Agreement ends, and does not apply to anyone who answers a public job advertisement or applies without being approached.
        zh: 上述限制于本合同终止后满[12]个月时终止，且不适用于通过公开招聘应聘或主动求职的人员。

  ip_ownership:
    title: {en: Transfer of intellectual property, zh: 知识产权归属}
    search:
      - hereby assign*|shall assign|will assign|agrees to assign|irrevocably assign*|assigns to|assigns all|hereby transfer* + title|interest|intellectual property|copyright*|patent*|invention*|ownership|goodwill
      - made for hire|work for hire|works for hire
      - work product|deliverables|invention*|improvement*|developed|created|conceived|derivative* + property of|owned by|shall own|will own|owns|belong*|vest|vests
      - 知识产权|著作权|专利|成果 + 归甲方|归乙方|归属|所有|享有|转让给
    question:
      en: Does intellectual property that one party creates become the other party's property under this clause?
      zh: 依据本条，一方创造的知识产权或成果是否归另一方所有？
    protects: {en: "Which party becomes the owner?", zh: 哪一方取得所有权？}
    severity: high
    why:
      en: The other side will own work that you make or pay for, and you may lose the right to use it.
      zh: 己方完成或出资的成果将归对方所有，且可能无权继续使用。
    standard:
      position:
        en: Each party keeps what it had before, and what it develops independently.
        zh: 各方原有的和独立开发的知识产权仍归各自所有。
      question:
        en: Does each party keep the intellectual property that it already had?
        zh: 各方是否保留其原有的知识产权？
      wording:
        en: Despite any other term, each party keeps its own data and all intellectual property that it held before this Agreement or develops independently of it, and nothing in this Agreement transfers them.
        zh: 无论本合同其他条款如何约定，各方的自有数据以及在本合同签订前已有或独立于本合同开发的知识产权，仍归该方所有，不因本合同而转让。

  licence:
    title: {en: Licence, zh: 许可授权}
    search:
      - grants|hereby grant|shall grant|will grant|agrees to grant|is granted|hereby granted + license|licence|licenses|licences|sublicense|right|rights
      - hereby licenses|hereby licences|is licensed to
      - shall have the right to use|will have the right to use|shall have a license|shall have a licence
      - 授予|授权|许可 + 使用权|许可使用|使用许可|商标|软件|专利|非独占|不可转让
    question:
      en: Does one party grant the other a licence or a right to use something in this clause?
      zh: 本条中一方是否授予对方许可或使用权？
    burdens: {en: "Which party grants the licence?", zh: 哪一方授予许可？}
    severity: low
    why:
      en: Check its purpose, territory and duration, and whether it can be passed on or withdrawn.
      zh: 请核对许可的用途、地域和期限，以及能否转授或撤销。
    standard:
      position:
        en: A licence goes no further than the contract's purpose needs.
        zh: 许可范围以实现合同目的所需为限。

  penalties:
    title: {en: Fixed damages and exit fees, zh: 违约金与解约费}
    search:
      - liquidated damages|termination fee*|cancellation fee*|termination charge*|cancellation charge*|termination payment|break-up fee|exit fee
      - penalty + shall pay|will pay|must pay|payable|equal to|per day
      - terminat*|cancel* + pay|payable + remainder of the|remaining term|unexpired|balance of the term|equal to
      - 违约金|罚金|罚款|解约费|解约金|双倍返还
    question:
      en: Does this clause fix a sum or fee that a party must pay for a breach or for ending the agreement?
      zh: 本条是否约定一方违约或解除合同时须支付违约金或固定费用？
    burdens: {en: "Which party must pay it?", zh: 哪一方须支付？}
    severity: high
    why:
      en: The sum is due whatever the real loss is, and may be much more.
      zh: 该款项不以实际损失为前提，且可能远高于实际损失。
    standard:
      position:
        en: Fixed damages have a ceiling, and count towards any other damages.
        zh: 违约金应有上限，并可抵扣损害赔偿。
      question:
        en: Does the clause state a maximum for the total that must be paid?
        zh: 本条是否约定了应付总额的上限？
      wording:
        en: The sums payable under this clause shall not in total exceed [10]% of the sums payable under this Agreement for one year, and shall be credited against any damages for the same event.
        zh: 依本条应付的款项累计不超过本合同一年应付价款的[10]%，并应从同一事由的损害赔偿中扣除。

  audit:
    title: {en: Audit, zh: 审计与检查}
    search:
      - audit|audits|inspect|inspection|examine|examination + books|records|premises|facilities|facility|accounts|right to|business hours|reasonable|expense
      - access to|make available|made available|open to|review + books|records + business hours|request|notice|right
      - 审计|查阅|查账|检查|核查 + 账簿|账目|记录|场所|现场|有权|配合
    question:
      en: May a party audit or inspect the other's books, records or premises under this clause?
      zh: 依据本条，一方是否有权审计或检查对方的账簿、记录或场所？
    protects: {en: "Which party may audit or inspect?", zh: 哪一方有权审计或检查？}
    severity: medium
    why:
      en: An audit takes time, exposes confidential records, and can end in a demand for payment.
      zh: 审计耗费精力，会暴露保密资料，还可能导致补缴款项。
    standard:
      position:
        en: Audits are on notice, in business hours, and once a year at most.
        zh: 审计须事先通知，在工作时间进行，每年至多一次。
      question:
        en: Does the audit need advance notice, or have to be at reasonable times?
        zh: 审计或检查是否须事先通知或在合理时间进行？
      wording:
        en: Unless the law requires otherwise, an audit may take place once in any 12 months, on [15] days' written notice, in business hours and at the auditing party's cost. It shall be confined to records relevant to this Agreement, which the auditing party shall keep confidential.
        zh: 除法律另有要求外，审计每12个月至多一次，须提前[15]日书面通知，在工作时间进行，费用由审计方承担。审计限于与本合同有关的记录，审计方应予保密。

  insurance:
    title: {en: Insurance, zh: 保险}
    search:
      - insurance + maintain*|carry|obtain|procure|in force|certificate*|coverage|covering|policy|policies|not less than
      - additional insured*|named insured*|per occurrence|each occurrence
      - 投保|保险单|保单|被保险人
      - 保险 + 购买|维持|办理
    question:
      en: Is this clause about insurance that a party must have?
      zh: 本条是否要求一方投保，或约定了该保险的条件？
    burdens: {en: "Which party must have the insurance?", zh: 哪一方须投保？}
    severity: low
    why:
      en: Check that your policies give this cover. If they do not, you are in breach from the first day.
      zh: 请核对现有保单是否满足要求，否则自合同生效起即构成违约。
    standard:
      position:
        en: The cover is of a kind and amount usual for the business.
        zh: 险种和保额符合行业惯例。

  minimum_commitment:
    title: {en: Minimum commitment, zh: 最低采购承诺}
    search:
      - minimum purchase*|minimum order*|minimum quantit*|minimum volume*|minimum annual|minimum monthly|minimum quarterly|minimum sales|minimum royalt*|minimum commitment*|minimum spend|minimum fee*|minimum payment*|minimum amount|guaranteed minimum + shall|will|must|agrees
      - a minimum|the minimum|following minimum + purchase|order|buy|sell|spend|pay|units|guarantee*
      - volume commitment|purchase commitment|binding commitment|firm order|firm purchase order + shall|will|must|guarantee*
      - shall purchase|shall order|shall buy|shall sell|shall spend|will purchase|will order|will buy|must purchase|must order|must buy|agrees to purchase|commits to + at least|not less than|no less than|no fewer than
      - take or pay|quota|quotas|shortfall
      - 最低|保底|不低于|不少于|不得低于 + 采购|订购|订货|购买|销售额|销量|消费
    question:
      en: Does this clause set a minimum quantity, amount or target that a party must reach?
      zh: 本条是否要求一方达到最低的采购量、销售量或付款额？
    burdens: {en: "Which party must reach the minimum?", zh: 哪一方须达到最低要求？}
    severity: medium
    why:
      en: You must reach the figure even if demand falls.
      zh: 即使需求下降，也必须达到该数额。
    standard:
      position:
        en: The minimum falls when the other side cannot perform, and a shortfall can be made up later.
        zh: 对方不能履约时最低数额相应调减，差额可以顺延补足。
      wording:
        en: The minimum is reduced to the extent that a shortfall is caused by the other party or by events beyond reasonable control. Any other shortfall may be made up within the next [6] months, and is then not a breach.
        zh: 因对方原因或不可抗力造成的差额，从最低数额中相应扣减。其余差额可在此后[6]个月内补足，补足的不构成违约。

  governing_law:
    title: {en: Governing law, zh: 适用法律}
    search:
      - governed|governs|govern|construed|interpreted|controlled by + law|laws
      - governing law|applicable law is|choice of law + law of|laws of|state|is
      - agreement|contract + subject to the laws of|subject to the law of
      - 适用|管辖|解释 + 法律 + 中华人民共和国|中国|香港|新加坡|英格兰|州|国法律
      - 准据法
    question:
      en: Does this clause say which state's or country's law governs the agreement?
      zh: 本条是否约定了合同适用哪个国家或地区的法律？
    severity: low
    why:
      en: This law decides what every other clause means. Check that you can get advice on it.
      zh: 其他条款均按该法律解释，请确认能够获得相应的法律意见。
    standard:
      position:
        en: The contract names one system of law.
        zh: 合同明确约定适用的法律。
      wording:
        en: This Agreement, and any dispute arising from it, is governed by the law of [jurisdiction].
        zh: 本合同的订立、效力、解释、履行及争议解决适用[国家或地区]法律。
    missing:
      severity: medium
      why:
        en: If the parties are in different places, a dispute will start with an argument over whose law applies.
        zh: 合同如有涉外因素，发生争议时将先就适用何地法律产生分歧。

  disputes:
    title: {en: Disputes, zh: 争议解决}
    search:
      - dispute*|controvers* + arbitration|mediation|courts
      - court|courts + exclusive jurisdiction|venue|submit*
      - jury|class action + waive*
      - 争议|纠纷 + 仲裁|法院|诉讼
    question:
      en: Does this clause say where or how disputes are decided, such as by which court or by arbitration?
      zh: 本条是否约定了争议由哪个法院或仲裁机构解决？
    severity: low
    why:
      en: A distant or costly forum can make a claim not worth bringing.
      zh: 争议解决地点过远或费用过高，会使维权得不偿失。
    standard:
      position:
        en: One forum, which both parties can reasonably reach, decides all disputes.
        zh: 争议由一个对双方均属便利的机构解决。

  confidentiality:
    title: {en: Confidentiality, zh: 保密}
    search:
      - confidential|proprietary information + not disclose|not to disclose|not be disclosed|not use|or disclose|nor disclose|divulge|keep|kept|protect|treat|treated|hold
      - in confidence|strict confidence|strictest confidence|maintain the confidentiality
      - 保密|商业秘密|秘密信息 + 不得|负有|承担|应当|应对|应予|严格
    question:
      en: Does this clause require a party to keep information confidential?
      zh: 本条是否要求一方对信息保密？
    burdens: {en: "Which party must keep the information confidential?", zh: 哪一方负有保密义务？}
    severity: low
    why:
      en: Check that your information is protected as well as theirs.
      zh: 请核对己方信息是否得到同等保护。
    standard:
      position:
        en: Each party protects the other's confidential information.
        zh: 双方对彼此的保密信息互负保密义务。
      wording:
        en: During this Agreement and for [3] years afterwards, each party shall keep the other's non-public information confidential, use it only for this Agreement, and disclose it only to staff and advisers who need it and are bound to keep it confidential, or as the law requires.
        zh: 在本合同期限内及终止后[3]年内，各方应对对方的非公开信息保密，仅为履行本合同而使用；除向确有必要知悉且负有保密义务的员工和顾问披露，或依法必须披露外，不得披露。
    missing:
      severity: medium
      why:
        en: Unless a separate agreement covers it, what you share has little protection.
        zh: 除非另有保密协议，向对方提供的信息将缺乏合同保护。

  data_protection:
    title: {en: Data protection, zh: 个人信息保护}
    search:
      - personal data|personal information|personally identifiable + protect*|secur*|safeguard*|comply|complies|compliance
      - data protection|data processing agreement|data processing addendum|privacy law* + comply|complies|compliance|enter into|subject to
      - 个人信息|个人数据 + 保护|安全|遵守|加密
    question:
      en: Does this clause require a party to protect personal data or to comply with data protection law?
      zh: 本条是否要求一方保护个人信息或遵守个人信息保护的法律？
    severity: low
    why:
      en: Check that the duties match who really collects, holds and uses the data.
      zh: 请核对各项义务是否与实际收集、保存和使用个人信息的一方相符。
    standard:
      position:
        en: Whoever handles personal data keeps it secure and complies with data protection law.
        zh: 处理个人信息的一方应保障其安全并遵守相关法律。
      wording:
        en: Each party shall comply with the data protection laws that apply to it, protect personal data received under this Agreement with appropriate technical and organisational measures, and return or delete that data when this Agreement ends, unless the law requires it to be kept.
        zh: 各方应遵守适用的个人信息保护法律，对依本合同取得的个人信息采取适当的技术和管理措施予以保护，并在本合同终止时返还或删除，依法须留存的除外。
    missing:
      severity: high
      when: &personal_data
        - personal data|personal information|personally identifiable|个人信息|个人数据
      why:
        en: The contract mentions personal data, but makes no one answerable for protecting it.
        zh: 合同涉及个人信息，却未约定由谁负责保护。

  unilateral_change:
    title: {en: One-sided changes, zh: 单方变更}
    search:
      - may change|may modify|may amend|may revise|may update|may increase|may adjust|may vary|right to change|right to modify|right to amend|right to revise|right to increase|right to adjust|subject to change + price*|fee*|charges|rates|terms|agreement
      - 单方|有权|随时|自行 + 调整|变更|修改|提高 + 价格|费用|服务费|收费|条款|本合同|本协议
    question:
      en: May one party change the prices or terms on its own under this clause?
      zh: 依据本条，一方是否可以单方变更价格或合同条款？
    protects: {en: "Which party may make the change?", zh: 哪一方可以变更？}
    severity: high
    why:
      en: The bargain can be rewritten after you sign, while you stay bound.
      zh: 签约后交易条件可能被改写，而己方仍受约束。
    standard:
      position:
        en: A change needs agreement, or gives the other party a right to leave first.
        zh: 变更须经双方同意，或允许对方在变更生效前退出。
      question:
        en: May the other party reject the change or end the agreement because of it?
        zh: 对方是否可以拒绝该变更或因此解除合同？
      wording:
        en: Despite any other term, such a change takes effect only after [60] days' written notice and does not affect orders already accepted. Before it takes effect, the other party may terminate this Agreement by written notice without charge.
        zh: 无论本合同其他条款如何约定，上述变更须提前[60]日书面通知方可生效，且不影响已确认的订单。对方可在变更生效前书面通知解除本合同，无需承担任何费用。

  warranty_disclaimer:
    title: {en: Disclaimer of warranties, zh: 不作保证}
    search:
      - disclaim*|makes no|make no|in lieu of|excluded + warranty|warranties
      - merchantability|as available
      - provided|sold|supplied|licensed + as is + warrant*|faults|basis
      - 按现状|按原样|不作任何保证|不作任何明示|不提供任何保证|不作任何担保|不保证
    question:
      en: Does a party disclaim warranties in this clause, or supply something "as is"?
      zh: 本条中一方是否声明不作保证，或按现状提供产品或服务？
    protects: {en: "Which party disclaims the warranties?", zh: 哪一方声明不作保证？}
    severity: medium
    why:
      en: You may have no remedy for poor quality beyond what the contract expressly promises.
      zh: 除合同明确承诺的以外，质量不佳时可能得不到救济。
    standard:
      position:
        en: A disclaimer leaves an express promise of quality standing.
        zh: 免责声明不影响明示的质量承诺。
      question:
        en: Does the clause make an exception for warranties stated in the agreement?
        zh: 本条是否保留了合同中明确作出的保证？
      wording:
        en: Despite this disclaimer, each party warrants that the goods and services it supplies under this Agreement will conform in all material respects to their agreed description, and that it will perform with reasonable skill and care.
        zh: 尽管有上述声明，各方仍保证其依本合同提供的产品和服务在所有重要方面符合约定，并以合理的技能和谨慎履行义务。

compliance:
  breach_notice:
    kind: requires
    title: {en: Notice of a data breach, zh: 个人信息泄露通知}
    when: &processing
      - personal data|personal information|personally identifiable + process*|host*|store|stores|stored
      - 个人信息|个人数据 + 处理|存储|托管
    search:
      - data breach*|security incident*|security breach*|breach of security|unauthorized access|unauthorised access + notif*|notice|inform|report*|tell
      - 泄露|泄漏|安全事件 + 通知|告知|报告
    question:
      en: Must a party report a data breach or security incident to the other under this clause?
      zh: 本条是否要求一方在发生数据泄露或安全事件时通知对方？
    severity: medium
    why:
      en: Whoever answers for personal data may have to report a breach quickly, and can do so only if told of it. Check whether a separate data agreement covers this.
      zh: 个人信息处理者可能须及时报告泄露事件，前提是能够及时得知。请核对是否另有数据处理协议作出约定。
    source:
      en: GDPR Article 33(2) or PIPL Article 57, where it applies
      zh: 《个人信息保护法》第五十七条或 GDPR 第33条第2款（如适用）
    wording:
      en: A party that learns of any loss of, or unauthorised access to, personal data that it holds under this Agreement shall notify the other without undue delay, and at the latest within [48] hours, and shall help to contain and report it.
      zh: 一方发现其依本合同持有的个人信息发生或可能发生泄露、篡改、丢失的，应立即且最迟在[48]小时内通知对方，并协助补救和报告。

  processing_instructions:
    kind: requires
    title: {en: Processing only as instructed, zh: 按约定处理个人信息}
    when: *processing
    search:
      - data|personal information + process*|use + instruction*|only to|only for|only as|solely
      - 个人信息|数据 + 处理 + 指示|指令|按照约定|超出约定|约定的目的|处理目的
    question:
      en: Does this clause limit the use of data to a party's instructions or to agreed purposes?
      zh: 本条是否要求只能按照指示或约定的目的处理数据？
    severity: medium
    why:
      en: If one party handles personal data for the other, the contract must usually confine it to the other's instructions. Check whether a separate data agreement covers this.
      zh: 一方受托处理个人信息的，合同通常须约定处理的目的和方式。请核对是否另有数据处理协议作出约定。
    source:
      en: GDPR Article 28(3)(a) or PIPL Article 21, where it applies
      zh: 《个人信息保护法》第二十一条或 GDPR 第28条第3款（如适用）
    wording:
      en: A party that processes personal data on the other's behalf shall do so only on the other's documented instructions, and only for the purposes of this Agreement.
      zh: 受托处理个人信息的一方，应仅按照委托方的书面指示并为本合同的目的处理，不得超出约定的处理目的和方式。

  sub_processors:
    kind: requires
    title: {en: Consent to sub-processors, zh: 转委托须经同意}
    when: *processing
    search:
      - sub-processor*|subprocessor*|another processor
      - subcontract*|sub-contract* + consent|approval|authoris*|authoriz*
      - 转委托|分包|转包 + 同意|不得|批准
    question:
      en: Does a party need the other's permission to use a sub-processor or subcontractor under this clause?
      zh: 本条是否要求转委托或分包须经对方同意？
    severity: medium
    why:
      en: Personal data could be passed to companies that you have never approved. Check whether a separate data agreement covers this.
      zh: 个人信息可能被交给未经认可的第三方处理。请核对是否另有数据处理协议作出约定。
    source:
      en: GDPR Article 28(2) and (4) or PIPL Article 21, where it applies
      zh: 《个人信息保护法》第二十一条或 GDPR 第28条第2款、第4款（如适用）
    wording:
      en: A party that processes personal data on the other's behalf shall not engage a sub-processor without the other's prior written authorisation, shall bind each one to the same duties, and remains liable for it.
      zh: 未经委托方事先书面同意，受托方不得转委托他人处理个人信息；经同意转委托的，受托方应使其承担同等义务，并对其行为负责。

  unlawful_exclusion:
    kind: forbids
    title: {en: Exclusion of liability for injury or wilful harm, zh: 免除人身损害或故意致损的责任}
    search:
      - not liable|not be liable|no liability|in no event|not responsible|not be responsible|excludes all liability + fraud*|wilful*|willful*|intentional*|gross negligence|personal injury|bodily injury|death
      - 不承担|不负|免责|免除 + 人身|故意|重大过失|欺诈
    question:
      en: Does this clause say that a party escapes liability even for its own fraud, wilful harm or gross negligence, or for injuring someone?
      zh: 本条是否约定一方即使欺诈、故意、有重大过失或造成人身损害也不承担责任？
    severity: high
    why:
      en: Many legal systems treat such an exclusion as void, and it can put the rest of the clause in doubt.
      zh: 此类免责条款在许多法域无效，还可能影响该条其余内容的效力。
    source:
      en: PRC Civil Code Article 506, where it applies
      zh: 《民法典》第五百零六条（如适用）
    wording:
      en: Despite any other term, nothing in this Agreement excludes or limits liability for fraud, wilful misconduct, gross negligence, death or personal injury.
      zh: 无论本合同其他条款如何约定，本合同不免除或限制因欺诈、故意或重大过失产生的责任以及人身损害赔偿责任。

  resale_prices:
    kind: forbids
    title: {en: Fixed resale prices, zh: 限定转售价格}
    search:
      - resale price*|retail price*|minimum advertised price*|minimum selling price*
      - resell|resells|resold + price*
      - 转售|零售价|销售价格 + 不得低于|最低|统一|固定|指定
    question:
      en: Does this clause set a fixed or minimum price at which a party must resell to its own customers?
      zh: 本条是否固定了一方向第三人转售的价格或限定了最低转售价格？
    severity: high
    why:
      en: Fixing a reseller's prices breaks competition law in many countries, and can bring fines.
      zh: 固定或限定最低转售价格在许多国家违反反垄断法律，可能招致罚款。
    wording:
      en: Despite any other term, a party that resells is free to set its own prices, and any resale price that the other states is only a recommendation.
      zh: 无论本合同其他条款如何约定，转售方有权自主确定转售价格，对方提出的转售价格仅供参考。

  improper_payments:
    kind: requires
    title: {en: No improper payments, zh: 禁止商业贿赂}
    when:
      - government official*|public official*|public tender*|government tender*|government contract*|government customer*|state-owned
      - 政府采购|招投标|政府官员|国家工作人员
    search:
      - bribe*|corrupt practices|corruption|kickback*|improper payment*|anything of value|FCPA
      - 贿赂|行贿|回扣|不正当利益|廉洁
    question:
      en: Does this clause forbid bribes or improper payments, or require compliance with anti-corruption law?
      zh: 本条是否禁止贿赂或不正当付款，或要求遵守反腐败法律？
    severity: medium
    why:
      en: The contract touches public bodies, and a business can be liable for bribes paid on its behalf.
      zh: 合同涉及公共部门，企业可能因他人代其行贿而承担责任。
    wording:
      en: Neither party shall offer, give or accept a bribe or other improper advantage in connection with this Agreement, and each shall comply with the anti-corruption laws that apply to it.
      zh: 任何一方均不得就本合同提供、给予或收受贿赂或其他不正当利益，并应遵守适用的反腐败法律。
