"""Rows as Telegram, Discord and YouTube's tools write them, put under the usual names."""

from typing import Any

from jurystream.datasets.layout import at_path


def usual(row: dict[str, Any]) -> dict[str, Any]:
    """A chat's message with no words, such as a sticker, gets a text of null."""
    if _from_telegram(row):
        text = row["text"]
        if isinstance(text, list):  # formatted text comes in pieces
            pieces: list[Any] = [piece.get("text") if isinstance(piece, dict) else piece for piece in text]
            text = "".join(pieces) if all(isinstance(piece, str) for piece in pieces) else text
        elsewhere = "reply_to_peer_id" in row  # the id is from another chat
        return (
            {"parent_id": None if elsewhere else row.get("reply_to_message_id")}
            | row
            | {"text": text or None}
        )
    if row.keys() >= {"content", "type", "author", "attachments", "timestamp"}:  # DiscordChatExporter
        return {"parent_id": at_path(row, "reference.messageid")} | row | {"content": row["content"] or None}
    if row.keys() >= {"cid", "text", "heart"}:  # youtube-comment-downloader: `votes` are likes
        thread, dot, _ = str(row["cid"]).partition(".")
        renamed = {"likes" if name == "votes" else name: value for name, value in row.items()}
        return {"id": row["cid"], "parent_id": thread if dot else None} | renamed
    if row.keys() >= {"parent", "like_count", "author", "timestamp"}:  # yt-dlp
        return {"parent_id": None if row["parent"] == "root" else row["parent"]} | row | {"parent": None}
    return row


def in_chat(row: dict[str, Any], chat: Any) -> dict[str, Any]:
    """Telegram numbers each chat's messages anew, so an export of several needs the chat in each id."""
    if chat is None or not _from_telegram(row):
        return row
    return row | {name: f"{chat}/{row[name]}" for name in ("id", "reply_to_message_id") if name in row}


def _from_telegram(row: dict[str, Any]) -> bool:
    return "text" in row and (
        "text_entities" in row or ("date" in row and row.get("type") in ("message", "service"))
    )
