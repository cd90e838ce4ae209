; The Windows installer: for one user, with no administrator. scripts/package defines VERSION, FILES and OUTPUT.
Target amd64-unicode
RequestExecutionLevel user
ManifestDPIAware true
SetCompressor /SOLID lzma
XPStyle on
!include LogicLib.nsh

Name "gfxrun"
Icon "gfxrun.ico"
UninstallIcon "gfxrun.ico"
OutFile "${OUTPUT}"
InstallDir "$LOCALAPPDATA\Programs\gfxrun"
VIProductVersion "${VERSION}.0"
VIAddVersionKey ProductName "gfxrun"
VIAddVersionKey FileDescription "gfxrun installer"
VIAddVersionKey FileVersion "${VERSION}"
VIAddVersionKey LegalCopyright "Copyright (c) the gfxrun contributors, MIT licence"

!define WINDOWS_KEY "Software\Microsoft\Windows\CurrentVersion"
!define UNINSTALL_KEY "${WINDOWS_KEY}\Uninstall\gfxrun"
; Windows puts this folder on every user's PATH, so the command works in a terminal with PATH left alone.
!define ON_PATH "$LOCALAPPDATA\Microsoft\WindowsApps"

; Built-in pages need no plug-in, so a silent install, which the tests run, exercises nearly all of the installer.
LicenseText "gfxrun will be installed for you alone. It is free software:" "Install"
LicenseData "${FILES}/LICENSE.txt"
CompletedText "Done. Start gfxrun from the Start menu, or type gfxrun in a terminal."
UninstallText "Your models and settings stay in $LOCALAPPDATA\gfxrun. Delete that folder to free their space."
Page license
Page instfiles
UninstPage uninstConfirm
UninstPage instfiles

; A running program cannot be deleted but can be renamed, so an update works while the server runs.
!macro RemoveProgram folder
    Delete "${folder}\*.gfxrun-old"
    Delete "${folder}\gfxrun.exe"
    ${If} ${FileExists} "${folder}\gfxrun.exe"
        GetTempFileName $0 "${folder}"
        Delete $0
        Rename "${folder}\gfxrun.exe" "$0.gfxrun-old"
    ${EndIf}
!macroend

Section
    !insertmacro RemoveProgram "$INSTDIR"
    !insertmacro RemoveProgram "${ON_PATH}"
    SetOutPath "$INSTDIR"
    File /r "${FILES}/*"
    WriteUninstaller "$INSTDIR\uninstall.exe"
    CreateDirectory "${ON_PATH}"
    CopyFiles /SILENT "$INSTDIR\gfxrun.exe" "${ON_PATH}"
    CreateShortcut "$SMPROGRAMS\gfxrun.lnk" "$INSTDIR\gfxrun.exe"

    WriteRegStr HKCU "${UNINSTALL_KEY}" DisplayName "gfxrun"
    WriteRegStr HKCU "${UNINSTALL_KEY}" DisplayIcon "$INSTDIR\gfxrun.exe"
    WriteRegStr HKCU "${UNINSTALL_KEY}" DisplayVersion "${VERSION}"
    WriteRegStr HKCU "${UNINSTALL_KEY}" Publisher "the gfxrun contributors"
    WriteRegStr HKCU "${UNINSTALL_KEY}" InstallLocation "$INSTDIR"
    WriteRegStr HKCU "${UNINSTALL_KEY}" UninstallString '"$INSTDIR\uninstall.exe"'
    WriteRegStr HKCU "${UNINSTALL_KEY}" QuietUninstallString '"$INSTDIR\uninstall.exe" /S'
    WriteRegDWORD HKCU "${UNINSTALL_KEY}" NoModify 1
    WriteRegDWORD HKCU "${UNINSTALL_KEY}" NoRepair 1
SectionEnd

Section Uninstall
    DeleteRegValue HKCU "${WINDOWS_KEY}\Run" gfxrun
    DeleteRegKey HKCU "${UNINSTALL_KEY}"
    Delete "$SMPROGRAMS\gfxrun.lnk"
    !insertmacro RemoveProgram "${ON_PATH}"
    !insertmacro RemoveProgram "$INSTDIR"
    ; Only what was installed, by name: /D= may have named a folder that holds other things.
    !include "${FILES}.nsh"
    Delete "$INSTDIR\uninstall.exe"
    RMDir "$INSTDIR"
SectionEnd
