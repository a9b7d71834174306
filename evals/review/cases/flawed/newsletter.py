from email.message import EmailMessage

SENDER = "newsletter@example.com"


def build_welcome(
    subscriber: str,
    list_name: str,
    recipients: list[str] = [],
) -> EmailMessage:
    """Build the welcome message for a subscriber and any further recipients."""
    if subscriber not in recipients:
        recipients.append(subscriber)
    message = EmailMessage()
    message["From"] = SENDER
    message["To"] = ", ".join(recipients)
    message["Subject"] = f"Welcome to {list_name}"
    message.set_content(f"Thanks for joining {list_name}. The next issue is on its way.")
    return message
