# For contracts between businesses: services, software, supply, distribution and licensing.
# A small model is asked each question about one clause, so questions are short and positive.
# `conclusive` terms spare it a question, so they match only plain cases. `hints` are long shots.
# In wording, {us} and {them} are the parties, and [square brackets] mark what they must agree.
# A comment goes to the other side. A fallback never does.
name: commercial

sides:
  customer: [Client, Buyer, Purchaser, Subscriber, Licensee, Controller, 客户, 买方, 买受人, 采购方, 需方, 委托方, 委托人, 定作人, 被许可方]
  supplier: [Provider, Service Provider, Vendor, Seller, Contractor, Consultant, Licensor, Processor, 供应商, 卖方, 出卖人, 供方, 服务方, 受托方, 受托人, 承揽人, 许可方]

topics:
  liability_cap:
    title: {en: Limit on liability, zh: 责任限制}
    search:
      - liable|liability|responsible + consequential|indirect|punitive|exemplary|lost profits|loss of profit*
      - consequential|punitive|exemplary + damages + no|not|neither|waive*|exclud*
      - liability|liable|damages + exceed*|limited in|is limited to|be limited to|are limited to|capped|in no event|under no circumstances + !insurance
      - maximum liability|aggregate liability|total liability|entire liability|cumulative liability|sole liability|liability cap
      - sole remedy|exclusive remedy|exclusive remedies|only remedy
      - action|claim*|suit + brought|bring|commenced|barred + more than|later than|within + year*|months
      - 责任|赔偿 + 为限|上限|不超过|不得超过|限额|最高
      - 间接损失|利润损失|可得利益|预期利益 + 不承担|不负|不赔偿|不予|不包括|不对|不就
      - 唯一救济|唯一的救济|不承担任何责任|不承担任何赔偿|概不负责
    conclusive:
      - not be liable|not liable|no liability|no event|neither party|no party + consequential|indirect|punitive + damages|loss|losses
      - maximum liability|aggregate liability|total liability|entire liability|cumulative liability + exceed|limited to + !insurance
    hints:
      - liability + is limited|be limited|limited solely|limit of|limits its + !insurance
      - not be liable|not liable|no liability|party shall be liable|party will be liable|no event + damages|loss|losses
      - limitation of liability|limitations of liability|limitation on liability|limitation of remed*
    question:
      en: Does this clause limit a party's liability, by a maximum amount, by excluding kinds of damages or by a deadline for claims?
      zh: 本条是否通过赔偿上限、排除某类损失或索赔期限来限制一方的责任？
    contrast:
      does: limits the damages that a party can owe
      lookalikes: [sets insurance cover, keeps other remedies open]
    protects: {en: "Which party's liability is limited?", zh: 哪一方的责任受到限制？}
    severity: medium
    why:
      en: If the other side defaults, what you can recover may be far less than what you lose.
      zh: 对方违约时，能够获得的赔偿可能远低于实际损失。
    standard:
      position:
        en: A limit protects both parties alike, and leaves a real remedy.
        zh: 责任限制对双方同等适用，且留有实质救济。
      question:
        en: Does the limit on liability protect both parties?
        zh: 该责任限制是否同时适用于双方？
      comment:
        en: The remedy should bear some relation to the loss that a breach could cause.
        zh: 救济宜与违约可能造成的损失相当。
      fallback:
        en: A cap of one year's price, with the same exceptions.
        zh: 以一年价款为限，但保留上述例外。
      wording:
        en: "Despite any other term, no limit on the liability of {them} is lower than the sums paid or payable under this Agreement in the [24] months before the claim arose, and no limit or exclusion applies to its fraud, wilful misconduct, gross negligence, or breach of its duties of confidentiality or data protection."
        zh: 无论本合同其他条款如何约定，{them}的赔偿限额不低于索赔事由发生前[24]个月内已付及应付款项的总额；因其欺诈、故意、重大过失或违反保密、数据保护义务产生的责任，不适用任何免责和限额。
    missing:
      severity: medium
      why: &no_cap
        en: With no cap, one breach of yours can cost far more than the contract is worth.
        zh: 未约定责任上限，己方一次违约的赔偿就可能远超合同价值。
      wording: &our_cap
        en: "Despite any other term, the total liability of {us} under this Agreement is limited to the sums paid or payable under it in the [12] months before the claim arose. This does not apply to sums due as the price, to fraud or wilful misconduct, or to liability that the law does not allow to be limited."
        zh: 无论本合同其他条款如何约定，{us}在本合同项下的累计赔偿责任以索赔事由发生前[12]个月内已付及应付款项的总额为限。应付价款、因欺诈或故意产生的责任以及依法不得限制的责任除外。
    sides:
      customer:
        missing:
          severity: low
          why:
            en: Nothing limits what you can recover. Asking for a cap of your own invites one for the supplier.
            zh: 己方可获得的赔偿不受限制。如要求限制己方责任，对方很可能提出同样的要求。
      supplier:
        missing: {severity: high, why: *no_cap, wording: *our_cap}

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
    hints:
      - except|excluding|other than|save + liable|liability + gross negligence|wilful*|willful*|fraud* + no|not|neither + damages
      - waive* + limitation*|cap|caps + liability
    question:
      en: Does this clause make some liability unlimited, or list exceptions to a limit on liability?
      zh: 本条是否约定某些责任没有上限，或者列出了责任限制的例外？
    contrast:
      does: makes an exception to a limit on liability
      lookalikes: [limits liability with no exception]
    burdens: {en: "Which party's liability is left unlimited?", zh: 哪一方的责任没有上限？}
    severity: high
    why:
      en: A claim of this kind has no ceiling, and may exceed both the contract's value and your insurance.
      zh: 此类索赔没有上限，可能超过合同价值和保险额度。
    standard:
      position:
        en: Little of our own liability is outside the cap, and no more than theirs.
        zh: 己方不受限额约束的责任范围明确，且不大于对方。
      question:
        en: Does this clause treat both parties in the same way?
        zh: 本条是否对双方同等适用？
      comment:
        en: We ask that our exposure be in proportion to the value of the contract.
        zh: 希望我方的责任与合同价值相称。
      fallback:
        en: A higher, separate cap for these claims.
        zh: 就此类索赔另设较高的上限。
      wording: *our_cap

  indemnity:
    title: {en: Indemnity, zh: 赔偿与抗辩义务}
    search:
      - shall|will|must|agree*|undertake*|hereby + indemnify|indemnifies|harmless
      - shall|will|must + defend + claim*
      - 第三方|第三人 + 索赔|主张|起诉|纠纷|损害|损失 + 赔偿|补偿|承担|抗辩
      - 免受损害|免受损失|免于承担|免遭
    conclusive:
      - shall indemnify|will indemnify|must indemnify|to indemnify|hereby indemnifies|shall defend|will defend|to defend|and indemnify|and hold|and save + !not be required|not be obligated|no obligation|not be liable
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
      comment:
        en: Each party should answer for what it causes and can control.
        zh: 各方宜对其造成且能够控制的事项负责。
      fallback:
        en: Keep the scope, but bring it under the cap on liability.
        zh: 范围不变，但纳入责任上限。
      wording:
        en: An indemnity that {us} gives in this clause applies only to third-party claims, and only to the extent that the indemnifying party's breach, negligence or infringement caused them. The indemnified party shall give prompt notice of a claim and allow the indemnifying party to conduct its defence.
        zh: 依本条由{us}承担的赔偿仅适用于第三方索赔，且以赔偿方的违约、过错或侵权行为所造成的部分为限。受偿方应及时通知赔偿方，并允许其主导抗辩。

  termination_for_convenience:
    title: {en: Termination without cause, zh: 任意解除}
    search:
      - terminate|terminated|cancel|cancelled|canceled + convenience|without cause|no reason|at will|without reason|without giving any reason|any or no
      - may terminate|may be terminated|may cancel|right to terminate + any reason|any time|sole discretion|absolute discretion + !breach*|default*|insolven*|bankrupt*|fails|failed|force majeure
      - terminate|terminated + either party|any party|at the option + days|months + notice
      - may terminate|may be terminated|may cancel|right to terminate|terminable + days|months|year + prior written notice|prior notice|advance written notice|advance notice|days notice|days' notice|days written notice|days' written notice|months notice|months' notice|months written notice|months' written notice + !breach*|default*|insolven*|bankrupt*|fails|failed|force majeure
      - 解除|终止 + 随时|任意|无需理由|无须理由|无需说明|无须说明|无理由
      - 解除|终止 + 提前 + 通知 + 可以|有权|即可|均可
    conclusive:
      - may terminate|may be terminated|right to terminate + for convenience|its convenience|without cause|any or no reason|or no reason + !not terminate|neither party|no right
    hints:
      - may terminate|may be terminated|may cancel|right to terminate|terminable + any reason|any time|discretion + notice
      - terminate|terminated|cancel|cancelled + notice + may|right|option|entitled + days|months + !breach*|default*|insolven*|bankrupt*|fail*|force majeure|if|event
    question:
      en: Can a party end the agreement under this clause simply by giving notice, for any reason it likes?
      zh: 依据本条，一方是否只需通知对方即可随意解除合同？
    contrast:
      does: lets a party terminate for any reason
      lookalikes: [allows termination after a breach or other event, says what is paid after termination]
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
      comment:
        en: Both parties need time to plan for the end of the contract.
        zh: 双方都需要时间为合同终止作出安排。
      fallback:
        en: The right stays theirs alone, with longer notice and a refund.
        zh: 仅对方享有该权利，但延长通知期并退还预付款。
      wording:
        en: Despite any other term, termination without cause by {them} requires at least [60] days' written notice, and {us} has the same right. On such termination, what has been supplied shall be paid for, and sums paid in advance for anything else shall be refunded.
        zh: 无论本合同其他条款如何约定，{them}任意解除本合同须至少提前[60]日书面通知，{us}享有同样的权利。合同解除后，已履行部分据实结算，未履行部分的预付款项应予退还。

  termination_for_cause:
    title: {en: Termination for breach, zh: 违约解除}
    search:
      - terminate|terminated|cancel + breach*|default*|for cause|fails to|failure to|insolven*|bankrupt*|violat*
      - 解除|终止合同|终止本合同|终止本协议 + 违约|违反|逾期|破产|催告|未按|不履行|下列情形|以下情形
    conclusive:
      - terminate|terminated|cancel + may|right|entitled|option|shall|will|can + !not terminate|no right|not be entitled|not have the right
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
      comment:
        en: This gives a clear way to deal with a serious breach.
        zh: 以便在发生严重违约时有明确的处理方式。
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
      - continue*|thereafter + year to year|month to month|successive|thereafter until|thereafter unless + agreement|contract|term|it
      - 自动续|自动延|自动顺延|自动展期
      - 续期|续约|续签|续展|顺延 + 期满|届满|到期
    conclusive:
      - automatic* + renew|renews|renewed|renewal|extended + agreement|contract|term + !not automatic*|not be automatic*|not renew|no automatic
    hints:
      - agreement|contract|term + may be renewed|may be extended|may renew|may extend|shall be renewed|will be renewed|shall be extended|shall renew|will renew|is renewable
      - agreement|contract + continue*|effective|remain + until terminated|unless terminated + thereafter|after
    question:
      en: Does this clause say that the agreement renews or can be extended after its first term?
      zh: 本条是否约定合同期满后续期或可以延长？
    contrast:
      does: renews or extends the agreement
      lookalikes: [deals with prices or payment, extends a deadline]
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
      comment:
        en: We would like to review the arrangement each year.
        zh: 希望每年能够重新评估合作安排。
      wording:
        en: Despite any other term, no renewal lasts longer than [12] months unless both parties agree to it in writing at the time.
        zh: 无论本合同其他条款如何约定，除双方届时另行书面同意外，每次续期不超过[12]个月。

  renewal_notice:
    title: {en: Notice to stop renewal, zh: 不续期通知}
    search:
      - renew*|successive|year to year|month to month|automatically extend*|automatically be extended|extended automatically + notice|notif* + days|months|day|month
      - 续期|续约|续签|自动续|自动延|自动顺延 + 通知|异议|提出
    conclusive:
      - automatic* + renew*|extend* + unless + notice|notif* + prior to|before
    hints:
      - unless + notice|notif* + prior to|before + expir*|end of + term|period|year
    question:
      en: Does this clause set a period of notice for stopping the agreement from renewing?
      zh: 本条是否约定了不再续期须提前通知的期限？
    contrast:
      does: sets the notice that stops a renewal
      lookalikes: [deals with prices or payment]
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
      comment:
        en: This lets the decision be made closer to the renewal.
        zh: 以便在临近续期时再作决定。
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
    conclusive:
      - not assign|not be assigned|not be assignable|not assignable|party may assign|party shall assign|neither this agreement|no assignment + agreement|contract|hereunder + without the|without prior|except with + consent|approval
    hints:
      - assign|assigned|assignable|assignment + agreement|contract|hereunder + not|no|neither|nor|notice|notify|prohibit* + !creditors|hereby assign*
      - subcontract*|sublicens* + rights|obligations + not + consent|approval
    question:
      en: Does a party need consent, or have to give notice, to assign or transfer this agreement?
      zh: 一方转让本合同或其权利义务，是否须经对方同意或通知对方？
    contrast:
      does: restricts assigning the agreement
      lookalikes: [assigns or grants rights]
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
      comment:
        en: We need to be able to reorganise our business without disturbing the contract.
        zh: 希望业务重组不影响本合同的履行。
      fallback:
        en: Consent is needed, but may not be unreasonably withheld.
        zh: 仍须同意，但对方不得无理拒绝。
      wording:
        en: Despite any other term, {us} may assign this Agreement on written notice to a successor to the business to which it relates, and consent to any other assignment shall not be unreasonably withheld.
        zh: 无论本合同其他条款如何约定，{us}经书面通知，可将本合同转让给其相关业务的承继方；对于其他转让，对方不得无理拒绝同意。

  change_of_control:
    title: {en: Change of control, zh: 控制权变更}
    search:
      - change of control|change in control|change of ownership|change in ownership|change in the ownership|change in the control|controlling interest + terminat*|consent|approval|notice|notify|assignment
      - merger|merge|merges|merged|substantially all|voting stock|voting securities|voting shares + terminate|deemed|notify|written notice|void
      - 控制权|实际控制人|控股股东|股权 + 变更|变动|变化|转移
      - 合并|分立|被收购 + 解除|终止|同意|通知
    hints:
      - change of control|change in control|change of ownership|change in ownership + !means
      - merger|merges|acquired by|acquisition of|substantially all|majority of the + terminat*|consent + stock|shares|assets|ownership|control + !without such consent|without consent|without the consent
    question:
      en: Does a merger, sale or change of ownership of a party require consent or notice, or let the other party terminate?
      zh: 一方发生合并、被收购或控制权变更时，是否须经对方同意、通知对方，或对方可以解除合同？
    contrast:
      does: restricts a merger or sale of a party
      lookalikes: [allows assignment to a successor, sets severance pay]
    burdens: {en: "Which party's change of ownership is restricted?", zh: 哪一方的控制权变更受到限制？}
    severity: medium
    why:
      en: An investment in your company, or its sale, could cost you this contract.
      zh: 融资或出售公司可能导致失去本合同。
    standard:
      position:
        en: A change of control needs only notice, unless a direct competitor takes control.
        zh: 控制权变更只需通知，由对方的直接竞争者取得控制权的除外。
      comment:
        en: A change in our ownership need not disturb the contract.
        zh: 我方股权变动不必影响本合同的履行。
      fallback:
        en: They may terminate, but only within 60 days and on six months' notice.
        zh: 对方可以解除，但须在60日内提出并提前六个月通知。
      wording:
        en: Despite any other term, a change of control of {us} requires only written notice within [30] days after it occurs, and entitles the other party to terminate only if control passes to its direct competitor.
        zh: 无论本合同其他条款如何约定，{us}控制权变更的，只需在变更后[30]日内书面通知对方；仅在控制权由对方的直接竞争者取得时，对方方可解除本合同。

  exclusivity:
    title: {en: Exclusivity, zh: 独家安排}
    search:
      - exclusive distributor*|exclusive supplier|exclusive provider|exclusive reseller|exclusive agent|exclusive dealer|exclusive partner|exclusive sponsor|exclusive manufacturer + an exclusive|the exclusive|its exclusive|s exclusive|and exclusive|as exclusive
      - sole distributor|sole supplier|sole provider|sole source|sole agent|exclusive basis + appoint*|shall|will|grant* + !non-exclusive|nonexclusive
      - an exclusive|the exclusive|and exclusive|exclusive rights|exclusivity + grant|grants|appoint*|shall have|shall be the|will be the + !exclusive jurisdiction|exclusive venue|exclusive property|exclusive remed*|exclusive owner*
      - exclusively + purchase|buy|sell|supply|distribut*|market|promote|obtain|source|negotiate
      - all of its|all its + requirements
      - not appoint|not grant|not license|not purchase|not buy|not order|not sell|not supply|not engage|not to appoint|not to purchase|not to sell + any other|any third party|another|other than|anyone else
      - 独家|独占|唯一供应商|排他性合作|排他许可
      - 不得 + 第三方|其他供应商 + 采购|购买|同类|类似
    conclusive:
      - appoints|grants + an exclusive|the exclusive|its exclusive|s exclusive + right|rights|license|licence|distributor|agent|supplier|reseller + !not|nothing|non-exclusive
    hints:
      - exclusive|exclusively|exclusivity + license|licence|right|rights|purchase|supply|sell|distribut*|territory|provider|services + !non-exclusive|nonexclusive|jurisdiction|venue|remed*|property|owner*|exclusive of|court*|means|supersed*|trademark*
      - shall not|will not|agrees not|neither|nor will + purchase|buy|appoint|license|grant|granted|sponsor + other than|anyone else|any other person|any other party|any other company|any other supplier|any other source + !confidential*|assign*
    question:
      en: Does this clause give a party exclusive rights, or require a party to deal only with the other?
      zh: 本条是否授予一方独家权利，或要求一方只能与对方交易？
    contrast:
      does: grants exclusive rights or bars dealing with others
      lookalikes: [makes an exception to exclusivity, sets payments, says who owns something]
    burdens: {en: "Which party is barred from dealing with others?", zh: 哪一方不得与第三方交易？}
    severity: high
    why:
      en: You cannot turn to anyone else, even if the other side performs badly or better terms are on offer.
      zh: 即使对方履约不佳或市场上有更好的条件，也不能另找他人。
    standard:
      position:
        en: Exclusivity is limited in time and depends on performance.
        zh: 独家安排应有期限，并以对方适当履约为条件。
      comment:
        en: Exclusivity works best when it is tied to a period and to results.
        zh: 独家安排宜与期限和业绩挂钩。
      fallback:
        en: A longer period, if it still ends when targets are missed.
        zh: 期限可以延长，但未达指标时仍可终止。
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
    conclusive:
      - shall not compete|will not compete|agrees not to compete
    hints:
      - shall not|will not|agrees not|may not|refrain + sell|distribute|manufacture|market|promote|represent|endorse|develop + similar to|same as|similar product*|similar service*|substantially similar|outside the|outside of the + !confusingly|trademark*|mark|marks
      - non-competition|noncompetition|noncompete + not
    question:
      en: Does this clause restrict a party from competing, from working with competitors, or from doing business in some area or field?
      zh: 本条是否限制一方从事竞争业务、与竞争者合作，或在某一地域或领域经营？
    contrast:
      does: forbids competing or dealing with competitors
      lookalikes: [allows competition]
    burdens: {en: "Which party is restricted?", zh: 哪一方受到限制？}
    severity: high
    why:
      en: It closes off business that you could otherwise do, sometimes long after the contract ends.
      zh: 本可开展的业务受到限制，且可能延续到合同终止之后。
    standard:
      position:
        en: Any restriction covers named products and places, and ends with the contract.
        zh: 限制应限于列明的产品和地域，并随合同终止。
      comment:
        en: We ask that the restriction go no further than this deal needs.
        zh: 希望限制的范围以本次合作所需为限。
      fallback:
        en: Up to six months after the contract, for the named products only.
        zh: 可延续至合同终止后六个月，但仅限列明的产品。
      wording:
        en: This restriction applies only to [named products or services] in [territory], does not affect any business already carried on at the date of this Agreement, and ends when this Agreement ends.
        zh: 上述限制仅适用于[地域]内的[列明的产品或服务]，不影响本合同签订时已经开展的业务，并随本合同终止而终止。

  non_solicit:
    title: {en: No hiring of staff, zh: 禁止招揽员工}
    search:
      - solicit|solicits|soliciting|entice|induce|recruit|poach + employee*|personnel|staff|employment|contractor*
      - not hire|not employ|or hire|or employ|nor hire|hires|employs|offer employment + employee*|personnel|staff|employed
      - 招揽|挖角|引诱|诱使|聘用|雇用|雇佣|招聘 + 员工|雇员|人员 + 不得
    conclusive:
      - solicit|hire|recruit + employee|employees + shall not|will not|agrees not|neither party + employment|hire|employ
    hints:
      - solicit*|hire|hiring + employee*|personnel|staff + shall not|will not|agrees not|neither
    question:
      en: Does this clause restrict a party from soliciting or hiring the other's employees or contractors?
      zh: 本条是否限制一方招揽或聘用对方的员工？
    contrast:
      does: forbids soliciting or hiring employees
      lookalikes: [forbids soliciting customers]
    burdens: {en: "Which party is barred from hiring?", zh: 哪一方不得招揽或聘用？}
    severity: medium
    why:
      en: Ordinary recruitment could put you in breach.
      zh: 正常的招聘也可能构成违约。
    standard:
      position:
        en: It lasts a year at most after the contract, and allows public job advertisements.
        zh: 限制至多延续至合同终止后一年，且不包括公开招聘。
      comment:
        en: Ordinary recruitment should not be a breach.
        zh: 正常招聘不宜构成违约。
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
    hints:
      - assign|assigns|transfer|transfers|convey* + right, title|rights, title|title and interest|ownership of + intellectual property|copyright*|patent*|invention*|trademark*|marks|works
      - sole property|exclusive property|sole and exclusive owner|shall own|will own + made|produced|prepared|resulting|arising|generated|works|results
    question:
      en: Does intellectual property that one party creates become the other party's property under this clause?
      zh: 依据本条，一方创造的知识产权或成果是否归另一方所有？
    contrast:
      does: transfers intellectual property to the other party
      lookalikes: [lets a party keep its own intellectual property]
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
      comment:
        en: This makes clear that existing and independent work is not affected.
        zh: 以明确原有及独立开发的成果不受影响。
      fallback:
        en: They own the new work, and we keep a free licence to use it.
        zh: 新成果归对方所有，己方保留免费使用权。
      wording:
        en: Despite any other term, each party keeps its own data and all intellectual property that it held before this Agreement or develops independently of it, and nothing in this Agreement transfers them.
        zh: 无论本合同其他条款如何约定，各方的自有数据以及在本合同签订前已有或独立于本合同开发的知识产权，仍归该方所有，不因本合同而转让。

  licence:
    title: {en: Licence, zh: 许可授权}
    search:
      - grants|grant to|hereby grant|shall grant|will grant|agrees to grant|is granted|hereby granted + license|licence|licenses|licences|sublicense|right|rights + !nothing|neither party is granted
      - hereby licenses|hereby licences|is licensed to
      - shall have the right to use|will have the right to use|shall have a license|shall have a licence
      - 授予|授权|许可 + 使用权|许可使用|使用许可|商标|软件|专利|非独占|不可转让
    conclusive:
      - grants|hereby grant|grant to + a license|a licence|exclusive license|exclusive licence|license to|licence to|right and license + !not grant|no license|no licence|no right|nothing
    hints:
      - may use|right to use|entitled to use|permitted to use|authorized to use|authorised to use|permission to use + trademark*|marks|logo*|name|software|content|technology|patent*|likeness + !not|no|nothing|neither
      - license|licence + non-exclusive|nonexclusive|royalty-free|non-transferable|nontransferable|perpetual + !means
    question:
      en: Does one party grant the other a licence or a right to use something in this clause?
      zh: 本条中一方是否授予对方许可或使用权？
    contrast:
      does: grants a licence to use intellectual property
      lookalikes: [grants another kind of right, defines a term]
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
    conclusive:
      - as liquidated damages + pay
    hints:
      - terminat*|cancel* + shall pay|will pay|must pay|shall reimburse + fee|sum of|percent|% + early|prior to|before
      - forfeit* + deposit|fee|fees + breach*|default*|terminat*
    question:
      en: Does this clause fix a sum or fee that a party must pay for a breach or for ending the agreement?
      zh: 本条是否约定一方违约或解除合同时须支付违约金或固定费用？
    contrast:
      does: sets liquidated damages or a termination fee
      lookalikes: [sets severance pay, excludes damages]
    burdens: {en: "Which party must pay it?", zh: 哪一方须支付？}
    severity: medium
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
      comment:
        en: We ask that the sum stay in proportion to the likely loss.
        zh: 希望该金额与可能的损失相称。
      fallback:
        en: A higher ceiling, if the sum is the only remedy.
        zh: 上限可以提高，但应作为唯一救济。
      wording:
        en: The sums payable by {us} under this clause shall not in total exceed [10]% of the sums payable under this Agreement for one year, and shall be credited against any damages for the same event.
        zh: 依本条由{us}支付的款项累计不超过本合同一年应付价款的[10]%，并应从同一事由的损害赔偿中扣除。

  audit:
    title: {en: Audit, zh: 审计与检查}
    search:
      - audit|audits|inspect|inspection|examine|examination + books|records|premises|facilities|facility|accounts|right to|business hours|reasonable|expense
      - access to|make available|made available|open to|review + books|records + business hours|request|notice|right
      - 审计|查阅|查账|检查|核查 + 账簿|账目|记录|场所|现场|有权|配合
    conclusive:
      - right to audit|right to inspect|may audit|may inspect|right to examine|may examine + books|records|facilit*|premises + !no right|not have
    hints:
      - audit|audited|inspect|inspected + may|right|permit|allow|entitled
      - enter|visit|access to + premises|facility|facilities|plant + permit|allow|may|right + reasonable
    question:
      en: May a party audit or inspect the other's books, records or premises under this clause?
      zh: 依据本条，一方是否有权审计或检查对方的账簿、记录或场所？
    contrast:
      does: allows the other party to audit or inspect
      lookalikes: [allows a regulator to inspect, requires keeping records]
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
      comment:
        en: This keeps an audit practical for both sides.
        zh: 以使审计对双方均切实可行。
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
    conclusive:
      - insurance + shall maintain|will maintain|shall carry|will carry|shall obtain|shall procure|to maintain|and maintain
      - additional insured*|per occurrence|each occurrence
    hints:
      - insurance|insured + shall|must|will|agrees + provide|keep|have|hold|purchase|secure|effect + !indemnif*|tax*|freight|shipping|unemployment|social security|means|mean|notice
    question:
      en: Is this clause about insurance that a party must have?
      zh: 本条是否要求一方投保，或约定了该保险的条件？
    contrast:
      does: requires insurance
      lookalikes: [gives an indemnity, allocates costs]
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
      - a minimum|the minimum|following minimum + purchase|order|buy|sell|spend|pay|units|guarantee* + !means
      - volume commitment|purchase commitment|binding commitment|firm order|firm purchase order + constitute*|guarantee*|meet|fail*|less than|at least|shall purchase|will purchase|place
      - shall purchase|shall order|shall buy|shall sell|shall spend|will purchase|will order|will buy|must purchase|must order|must buy|agrees to purchase|commits to + at least|not less than|no less than|no fewer than
      - take or pay|quota|quotas + shall|will|must
      - 最低|保底|不低于|不少于|不得低于 + 采购|订购|订货|购买|销售额|销量|消费
    hints:
      - minimum|at least|not less than|no less than|not be less than + purchase|purchases|order|orders|units|quantit*|sales|volume|royalt* + shall|will|must|agrees + !days|insurance|notice|means
      - shortfall|volume commitment|purchase commitment + purchase*|minimum|volume|sales + shall|will|must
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
      comment:
        en: The minimum should allow for events outside our control.
        zh: 最低数额宜考虑我方无法控制的情形。
      fallback:
        en: A lower minimum, with no relief.
        zh: 不作调减，但降低最低数额。
      wording:
        en: The minimum is reduced to the extent that a shortfall is caused by the other party or by events beyond reasonable control. Any other shortfall may be made up within the next [6] months, and is then not a breach.
        zh: 因对方原因或不可抗力造成的差额，从最低数额中相应扣减。其余差额可在此后[6]个月内补足，补足的不构成违约。

  governing_law:
    title: {en: Governing law, zh: 适用法律}
    search:
      - governed|governs|govern|construed|interpreted|controlled by + law|laws + !invalid|unenforceable|construed as a|comply with
      - governing law|applicable law is|choice of law + law of|laws of|state|is
      - agreement|contract + subject to the laws of|subject to the law of
      - 适用|管辖|解释 + 法律 + 中华人民共和国|中国|香港|新加坡|英格兰|州|国法律
      - 准据法
    conclusive:
      - governed by|construed|interpreted + law of|laws of + agreement|contract|amendment + !invalid|unenforceable
    hints:
      - law of|laws of + apply|applies|control|controls|determined|enforced + agreement|contract + !organized|incorporated|existing
      - agreement|contract + construed under|interpreted under|subject to + state law|english law
    question:
      en: Does this clause say which state's or country's law governs the agreement?
      zh: 本条是否约定了合同适用哪个国家或地区的法律？
    contrast:
      does: names the governing law
      lookalikes: [requires compliance with laws]
    severity: low
    why:
      en: This law decides what every other clause means. Check that you can get advice on it.
      zh: 其他条款均按该法律解释，请确认能够获得相应的法律意见。
    standard:
      position:
        en: The contract names one system of law.
        zh: 合同明确约定适用的法律。
      comment:
        en: Naming the law avoids a later dispute about it.
        zh: 明确适用法律，可避免日后争议。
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
    conclusive:
      - arbitration|court|courts|mediation|jury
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
    conclusive:
      - confidential*|confidence + shall|will|must|agree*|undertake* + !not apply|not include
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
      comment:
        en: Both parties will share information that needs protection.
        zh: 双方都会提供需要保护的信息。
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
    conclusive:
      - personal data|personal information + shall|will|must + protect|comply|safeguard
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
      comment:
        en: This records how personal data will be looked after.
        zh: 以明确个人信息的保护责任。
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
    sides:
      supplier:
        missing:
          severity: low
          when: *personal_data
          why:
            en: The contract puts no duty on you here, though the law may.
            zh: 合同未就此约定己方义务，但法律可能另有要求。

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
      comment:
        en: We need to be able to rely on the agreed terms.
        zh: 希望已商定的条件保持稳定。
      fallback:
        en: Changes only at renewal, and price rises within an agreed limit.
        zh: 仅可在续期时变更，且涨幅不超过约定比例。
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
    conclusive:
      - disclaims|makes no|merchantability + warranty|warranties + implied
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
      comment:
        en: We are relying on what is supplied being as described.
        zh: 我方信赖所提供的产品和服务符合约定。
      fallback:
        en: A warranty for 90 days, with repair or refund as the remedy.
        zh: 保证期90日，救济限于修复或退款。
      wording:
        en: Despite this disclaimer, {them} warrants that the goods and services it supplies under this Agreement will conform in all material respects to their agreed description, and that it will perform with reasonable skill and care.
        zh: 尽管有上述声明，{them}仍保证其依本合同提供的产品和服务在所有重要方面符合约定，并以合理的技能和谨慎履行义务。

  # Terms that can ruin a party. Their searches are narrow, since a match is always reported.

  lock_in:
    title: {en: Locked in for years, zh: 长期锁定}
    red_flag: true
    search:
      - renew*|extend*|continue*|roll* + unless both|until both|unless the parties|until the parties|unless mutually|except by mutual|only by mutual|only with the consent|only with the written consent|only if both + end|ends|terminat*|cancel*|otherwise|renew + !mutually extended|mutually renewed|agree to extend|agree to renew
      - automatic*|successive|evergreen|rolls over + renew*|extend*|rolls over + five year*|5 year*|(5) year*|six year*|seven year*|7 year*|(7) year*|eight year*|ten year*|10 year*|(10) year*|fifteen year*|twenty year*|20 year*|(20) year*|60 month*|sixty month*|120 month*
      - agreement|contract|subscription + is perpetual|continues in perpetuity|continue in perpetuity|never expires|cannot be cancel*|cannot be terminated|may not be cancel*
      - 自动续|自动延|自动顺延|自动展期 + 五年|5年|六年|七年|八年|十年|10年|20年|除非双方|除双方|非经双方
      - 本合同|本协议 + 永久有效|不可解除|不可撤销且
    question:
      en: Does this clause bind a party for five years or more at a time, or renew the agreement in a way that one party cannot stop alone?
      zh: 本条是否约定每期五年以上，或一方无法单独阻止续期？
    severity: high
    why:
      en: You could be bound for many years, with no way out that the other side cannot block.
      zh: 可能被长期约束，且未经对方同意无法退出。
    standard:
      position:
        en: We can leave at the end of each term, and a renewal lasts a year at most.
        zh: 己方可于每期届满时退出，续期不超过一年。
      comment:
        en: We need to be able to review the arrangement at the end of each term.
        zh: 希望在每期届满时能够重新评估合作安排。
      fallback:
        en: Renewals of two years, which we can stop on 90 days' notice.
        zh: 每次续期两年，己方可提前90日通知不再续期。
      wording:
        en: Despite any other term, no renewal lasts longer than [12] months, and {us} may prevent it by written notice given at least [30] days before the current term ends.
        zh: 无论本合同其他条款如何约定，每次续期不超过[12]个月，{us}可在当期届满前至少[30]日书面通知不再续期。
    sides:
      supplier:
        severity: medium
        why:
          en: You must go on supplying for many years, perhaps at today's prices.
          zh: 须长期持续供应，且价格可能无法调整。

  no_exit:
    title: {en: No way out if the other side defaults, zh: 对方违约也不能解除}
    red_flag: true
    search:
      - may not terminate|shall not terminate|cannot terminate|may not cancel|cannot cancel|may not end|cannot end|no right to terminate|no right to cancel|no right to end|not be entitled to terminate|not entitled to terminate|not have the right to terminate + even if|even where|even in|any reason|any circumstances|regardless|notwithstanding|whatever|whatsoever|breach|default|fails|failure
      - waive*|gives up|relinquish* + right to terminate|right to cancel|right to rescind|rights to terminate|right of termination + !not constitute|not be deemed|not operate|not be construed|no waiver|not waive
      - alone may terminate|alone may end|alone may cancel|sole right to terminate|exclusive right to terminate|terminated only by|terminable only by|terminated solely by
      - only + may terminate for|can terminate for|may end this|may cancel this
      - 不得解除|不得终止|无权解除|无权终止|不得单方解除|不得提前解除|不得退出 + 即使|即便|无论|任何情况|任何情形
      - 不得以任何理由解除|不得以任何理由终止|不得以任何理由提前
      - 放弃|不享有 + 解除权|解除合同的权利|解除本合同的权利
      - 仅甲方|仅乙方|只有甲方|只有乙方 + 解除|终止
    question:
      en: Does this clause deny a party the right to end the agreement, even when the other breaches it?
      zh: 本条是否使一方在对方违约时也不能解除合同？
    burdens: {en: "Which party cannot end the agreement?", zh: 哪一方不能解除合同？}
    severity: high
    why:
      en: You stay bound, and go on paying or performing, however badly the other side fails.
      zh: 无论对方如何违约，己方仍须继续付款或履行。
    standard:
      position:
        en: We can terminate for a material breach.
        zh: 对方严重违约时己方可以解除。
      comment:
        en: Both parties should have the same remedy for a serious breach.
        zh: 对于严重违约，双方宜有同等的救济。
      fallback:
        en: A longer period to remedy the breach, up to 60 days.
        zh: 补救期可延长至60日。
      wording:
        en: Despite any other term, {us} may terminate this Agreement by written notice if a material breach by the other party is not remedied within [30] days after written notice of it, and the other party may terminate for breach only on the same conditions.
        zh: 无论本合同其他条款如何约定，对方严重违约且在收到书面催告后[30]日内仍未补救的，{us}有权书面通知解除本合同；对方因违约解除本合同，须符合同样的条件。

  rights_grab:
    title: {en: Your data or property is theirs to exploit, zh: 己方数据或权利被对方任意利用}
    red_flag: true
    search:
      - data|files|content|materials|records|documents|information + to sell|may sell|and sell|or sell|may resell|monetis*|monetiz*|commercialis*|commercializ* + anyone|third part*|others|its own|any purpose|any person|advertis*|broker* + !not sell|not to sell|no right to|not disclose|not share|not rent|not use|not license|securities
      - data|files|content|materials|inputs|documents|prompts|uploads + train|training|fine tune + model*|AI|artificial intelligence|machine learning|algorithm* + may|grants|right to|licence|license|entitled|free to|authoris*|authoriz* + !not use|not be used|not train|no right to|never use
      - data|files|content|uploads|confidential information + perpetual*|in perpetuity|irrevocabl*|for ever|forever + grants|licence|license|may use
      - data|files|content|uploads + may use|free to use|right to use|may disclose|may share|may exploit + any purpose|its own purposes|without restriction
      - data|files|content + upload*|submit*|stored|provided + becomes the property|become the property|becomes the sole|become the sole|shall vest in|vests in
      - assigns|shall assign|transfers + pre-existing|background|all of its intellectual property|all its intellectual property|whether or not related|whether or not created
      - 数据|文件|资料|内容|个人信息 + 出售|转售|售卖|卖给|商业化|任何目的|任何用途|任意使用 + 有权|可以|可将|授予|授权|许可 + !不得将|不得使用|不得用于|不得出售|不得为
      - 数据|文件|资料|内容 + 训练 + 模型|人工智能|算法 + 有权|可以|可将|可使用|授予|授权|许可 + !不得将|不得使用|不得用于|不得利用
      - 数据|文件|资料|内容 + 永久|不可撤销 + 授予|授权|许可
      - 上传|提交|存储 + 数据|文件|内容 + 所有权归|所有权转移|所有权属于
      - 原有|既有|已有|背景 + 知识产权 + 转让给|无偿转让
    question:
      en: May a party sell, keep, train AI on or otherwise use for its own ends the other's data, files or existing intellectual property under this clause?
      zh: 本条是否允许一方出售、占有对方的数据或原有知识产权，或将其用于训练模型等自身目的？
    burdens: {en: "Whose data or property may be used?", zh: 哪一方的数据或权利可被利用？}
    severity: high
    why:
      en: What you hand over can be sold or reused for good, whatever you owe to your own customers.
      zh: 己方交付的数据或成果可能被永久出售或利用，并使己方违反对客户的义务。
    standard:
      position:
        en: What is ours is used only to perform the contract.
        zh: 己方数据和权利仅用于履行合同。
      comment:
        en: We can make our data and materials available only for this contract.
        zh: 我方的数据和资料仅能用于本合同。
      fallback:
        en: They may use anonymous statistics to improve the service.
        zh: 对方可使用匿名的统计数据改进服务。
      wording:
        en: Despite any other term, {us} keeps all rights in its data, files and existing intellectual property. The other party may use them only to perform this Agreement while it lasts, and shall not sell them or use them to train any model.
        zh: 无论本合同其他条款如何约定，{us}保留其数据、文件和原有知识产权的全部权利。对方仅可在合同期限内为履行本合同而使用，不得出售或用于训练模型。

  no_recourse:
    title: {en: No remedy at all, zh: 没有任何救济}
    red_flag: true
    search:
      - no liability whatsoever|no liability of any kind|excludes all liability|disclaims all liability|not be liable for any loss|not liable for any loss|not be liable for any damage*|never be liable + under this agreement|under this contract|own breach|own negligence|its breach|its negligence|any breach|however caused|howsoever caused|even if caused|any circumstances
      - waive*|gives up|releases + all claims|any and all claims|all rights and remedies|all remedies|right to sue|right to bring any + future|now or later|hereafter|under this agreement|under this contract
      - liability + limited to|not exceed|capped at + one dollar|one pound|one euro|ten dollars|$1.00|$10.00|one hundred dollars|$100.00|nil|zero
      - 不承担任何责任|不承担任何赔偿|概不负责 + 任何情况|任何情形|无论|即使|即便|任何原因
      - 放弃 + 一切|所有|全部|任何 + 索赔|起诉|诉权|追偿|救济
    question:
      en: Does this clause free a party from all, or nearly all, liability for its own breach?
      zh: 本条是否几乎完全免除一方的违约责任？
    protects: {en: "Which party is freed from liability?", zh: 哪一方被免除责任？}
    severity: high
    why:
      en: The other side's promises cost it nothing to break.
      zh: 对方违约几乎无须付出代价。
    standard:
      position:
        en: The other side answers for the loss that its breach causes.
        zh: 对方对其违约造成的损失负责。
      comment:
        en: Each party should stand behind its own promises.
        zh: 各方宜对自己的承诺负责。
      fallback:
        en: Liability capped at one year's price.
        zh: 赔偿以一年价款为限。
      wording:
        en: Despite any other term, {us} may recover the loss that the other party causes by its breach of this Agreement, negligence or wilful misconduct.
        zh: 无论本合同其他条款如何约定，对方因违约、过失或故意造成损失的，{us}有权要求赔偿。

  forfeiture:
    title: {en: Paying for what is never received, zh: 未获履行仍须付款}
    red_flag: true
    search:
      - pay|pays|payable|due|fees + even if|even where|whether or not|regardless of whether + not provided|not delivered|not performed|not supplied|unavailable|stops|ceases|fails to provide|fails to deliver|are provided|is provided|are delivered|is delivered|discontinu*
      - all fees|all charges|all amounts|all sums|all payments|entire fee* + remaining term|remainder of the term|rest of the term|balance of the term|unexpired term + due|pay|payable|accelerat*
      - no refund|not refund|non-refundable|nonrefundable|forfeit*|may keep|may retain + even if|even where + breach*|fails|fault|stops|ceases|default*
      - 即使|即便|无论 + 未提供|停止服务|未交付|未履行|中止服务|是否提供|是否交付 + 仍应支付|仍须支付|仍需支付|均应支付|不予退还|不退还|概不退
      - 剩余期限|剩余期间|剩余合同期 + 全部|所有 + 支付|到期
    question:
      en: Must a party pay, or lose what it has paid, for goods or services that it will not receive under this clause?
      zh: 依据本条，一方是否须为未获得的产品或服务付款，或不能收回已付款？
    burdens: {en: "Which party must pay, or loses its money?", zh: 哪一方须付款或不能收回款项？}
    severity: high
    why:
      en: You could owe the whole price and get nothing for it.
      zh: 可能须支付全部价款却一无所得。
    standard:
      position:
        en: We pay only for what is supplied.
        zh: 己方仅为已获得的履行付款。
      comment:
        en: Payment should follow what is actually supplied.
        zh: 付款宜与实际履行相对应。
      fallback:
        en: An exit fee of up to three months' price, if we leave without cause.
        zh: 己方无故解约的，解约费不超过三个月的价款。
      wording:
        en: Despite any other term, {us} owes nothing for goods or services that are not supplied, and sums paid in advance for them shall be refunded.
        zh: 无论本合同其他条款如何约定，{us}无须为未提供的产品或服务付款，相应的预付款项应予退还。

  personal_guarantee:
    title: {en: Personal guarantee or charge over all assets, zh: 个人担保或全部资产担保}
    red_flag: true
    search:
      - personally guarantee*|personal guarant*|confession of judgment|confess judgment
      - director*|officer*|signator*|founder*|owner*|shareholder*|individual + shall be personally liable|is personally liable|are personally liable|will be personally liable + !no director|no officer|no individual|no shareholder|no owner|none of|neither
      - security interest|lien|floating charge|pledge* + grants|hereby + all of its assets|all its assets|all assets|all of its property|all present and future
      - 法定代表人|股东|实际控制人|签署人|董事|个人 + 连带保证|连带责任保证|个人财产|无限连带
      - 全部资产|全部财产|所有资产|所有财产 + 抵押|质押|担保
    question:
      en: Does this clause make an individual answer for a company's debts, or give security over all of a party's assets?
      zh: 本条是否要求个人为公司债务担保，或以一方全部资产担保？
    burdens: {en: "Which party's debts are secured?", zh: 哪一方的债务被担保？}
    severity: high
    why:
      en: A dispute over this contract could reach personal property, or the whole business.
      zh: 本合同的争议可能危及个人财产或整个企业。
    standard:
      position:
        en: Only the company is liable, without security.
        zh: 仅由公司承担责任，不另设担保。
      comment:
        en: The contract is between the companies, and we ask that it stay so.
        zh: 本合同是公司之间的交易，希望责任仅由公司承担。
      fallback:
        en: A deposit or a bank guarantee for a fixed sum.
        zh: 改为固定金额的保证金或银行保函。
      wording:
        en: Despite any other term, no individual is liable for what {us} owes under this Agreement, and no security is given over its assets.
        zh: 无论本合同其他条款如何约定，任何个人不对{us}在本合同项下的债务承担责任，其资产亦不设定担保。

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
    sides: &on_the_processor
      supplier:
        severity: low
        why:
          en: The duty would fall on you, so leave it to the customer to ask. The law may impose it anyway.
          zh: 该义务将由己方承担，可待客户提出；但法律可能已有同样的要求。
    comment:
      en: We need to hear of an incident in time to meet our own duties.
      zh: 我方需要及时获知安全事件，以履行自身义务。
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
    sides: *on_the_processor
    comment:
      en: Data protection law commonly requires this term.
      zh: 个人信息保护法律通常要求作此约定。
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
    sides: *on_the_processor
    comment:
      en: We need to know who handles the data.
      zh: 我方需要了解由谁处理有关数据。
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
    comment:
      en: Such liability commonly cannot be excluded.
      zh: 此类责任通常依法不得免除。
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
    comment:
      en: This keeps both parties within competition law.
      zh: 以使双方符合反垄断法律的要求。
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
    comment:
      en: This protects both parties in dealings with public bodies.
      zh: 以在涉及公共部门的业务中保护双方。
    wording:
      en: Neither party shall offer, give or accept a bribe or other improper advantage in connection with this Agreement, and each shall comply with the anti-corruption laws that apply to it.
      zh: 任何一方均不得就本合同提供、给予或收受贿赂或其他不正当利益，并应遵守适用的反腐败法律。
